// Repeats one query in process, on a data folder.
//   {:folder "data" :database "people" :as-of 5 :query "[:find ...]" :args [50000] :seconds 2.0}
// :cache-bytes may set the cache's size.
// It warms up for :seconds, measures for as long again, and prints a Timing of harness.py.
#include "drivers/driver.h"
#include "engine/engine.h"
#include "query/query.h"

namespace varve::bench {
namespace {

using edn::Form;

constexpr std::size_t kMinSamples = 3;

struct Answer {
  query::Header header;
  std::vector<query::Rows> batches;
};

// From the query's text until every row exists.
Answer ask(const Db& db, const std::string& text, std::span<const Form> args) {
  Answer answer;
  const query::Sink sink{.begin = [&](const query::Header& header) -> Status {
                           answer.header = header;
                           return {};
                         },
                         .rows = [&](query::Rows rows) -> Status {
                           answer.batches.push_back(std::move(rows));
                           return {};
                         }};
  must(query::run(must(edn::read(text)), {std::span(&db, 1), args}, {}, sink));
  return answer;
}

Form rows_of(const Answer& answer) {
  std::vector<Form> rows;
  for (const query::Rows& batch : answer.batches) {
    for (std::size_t i = 0; i < batch.size(); ++i) rows.push_back(batch.item(answer.header, i));
  }
  return Form::vector(std::move(rows));
}

Form time_query(const Form& job) {
  engine::Options options{.create = false};
  if (const Form* bytes = job.find("cache-bytes")) options.cache_bytes = bytes->as_long();
  const auto engine = must(engine::Engine::open(setting(job, "folder").text(), options));
  const auto snapshot = must(engine->snapshot(setting(job, "database").text()));
  const Db db = snapshot->db.as_of(setting(job, "as-of").as_long());
  const std::string& text = setting(job, "query").text();
  const auto args = setting(job, "args").items();
  const double period = setting(job, "seconds").as_double();

  // What the first query of a t pays, on blocks that are cached already.
  ask(db.as_of(db.view().last - 1), text, args);
  const Stopwatch first;
  ask(db, text, args);
  const Form first_seconds = Form::real(first.seconds());

  const auto sample = [&] {
    std::vector<Form> samples;
    for (const Stopwatch all; all.seconds() < period || samples.size() < kMinSamples;) {
      const Stopwatch one;
      ask(db, text, args);
      samples.push_back(Form::real(one.seconds()));
    }
    return Form::vector(std::move(samples));
  };
  sample();
  return Form::map({Form::keyword("first"), first_seconds, Form::keyword("seconds"), sample(),
                    Form::keyword("rows"), rows_of(ask(db, text, args))});
}

}  // namespace
}  // namespace varve::bench

int main(int argc, char** argv) {
  return varve::bench::drive(argc, argv, varve::bench::time_query);
}
