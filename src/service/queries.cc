#include "service/queries.h"

#include <atomic>

#include "base/logging.h"
#include "base/metrics.h"
#include "edn/syntax.h"
#include "edn/text.h"
#include "service/entities.h"
#include "service/sources.h"
#include "service/views.h"

namespace varve::service {
namespace {

constexpr std::size_t kLoggedQueryBytes = 2 * kKiB;

const metrics::Family<metrics::Counter> kQueryCounts("varve_queries_total",
                                                     "Queries and pulls that were run",
                                                     {"kind", "code"});
const metrics::Family<metrics::Histogram> kQuerySeconds(
    "varve_query_duration_seconds", "How long they took, with sending the answer", {"kind"});
const metrics::Family<metrics::Counter> kSlowQueries("varve_slow_queries_total",
                                                     "Those that took --slow-query or longer");
std::atomic<std::uint64_t> query_count = 0;

// Counts one query or pull, and logs it if it is slow.
struct QueryMeter {
  // Neither the inputs nor an error's message, which may quote them, are logged.
  template <typename V>
  void end(std::span<const View> sources, const edn::Form& text, const Result<V>& outcome) const {
    const double seconds = watch.seconds();
    // A sink that has had enough rows cancels without a cause.
    const bool is_ok =
        outcome || (outcome.error().code == Code::kCancelled && outcome.error().cause.empty());
    const std::string_view code = is_ok ? "ok" : code_name(outcome.error().code);
    ++query_count;
    kQueryCounts.with({kind, code}).add();
    kQuerySeconds.with({kind}).observe(seconds);
    if (threshold == 0 || seconds * 1000 < threshold) return;

    kSlowQueries.with().add();
    std::string databases;
    for (const View& view : sources) databases += (databases.empty() ? "" : ",") + view.database;
    std::string shown = edn::print(text);
    if (shown.size() > kLoggedQueryBytes) {
      shown.resize(edn::utf8_start(shown, kLoggedQueryBytes).size());
      shown += "...";
    }
    report(Severity::kWarning, "slow query",
           {{"database", databases},
            {"duration_ms", static_cast<Millis>(seconds * 1000)},
            {"rows", rows},
            {"code", code},
            {kind, shown}});
  }

  std::string_view kind;
  Millis threshold = 0;
  std::uint64_t rows = 0;
  metrics::Stopwatch watch;
};

struct ParsedQuery {
  edn::Form query;
  std::vector<edn::Form> args;
};

Result<ParsedQuery> parse(const Query& query, Arguments arguments, SourceReader& reader) {
  ParsedQuery parsed;
  VARVE_ASSIGN(parsed.query, reader.read(query.query));
  for (const Source& source : query.args) {
    VARVE_ASSIGN(edn::Form form, reader.read(source));
    if (arguments == Arguments::kSeparate) {
      parsed.args.push_back(std::move(form));
    } else if (form.is_sequence() || form.is(edn::Kind::kNil)) {
      parsed.args.insert(parsed.args.end(), form.items().begin(), form.items().end());
    } else {
      return fail(Code::kInvalid, "expected a vector of inputs, not " + edn::excerpt(form),
                  source.origin);
    }
  }
  return parsed;
}

}  // namespace

Status run_query(const engine::Engine& engine, const Query& query, Arguments arguments,
                 const query::Sink& sink, const Cancellation& stop) {
  VARVE_ASSIGN(const std::vector<Db> opened, open_views(engine, query.sources));
  return run_query(engine, query, opened, arguments, sink, stop);
}

Status run_query(const engine::Engine& engine, const Query& query, std::span<const Db> opened,
                 Arguments arguments, const query::Sink& sink, const Cancellation& stop) {
  const query::Options options{engine.options().limits, query.fuel, &stop};
  QueryMeter meter{"query", engine.options().slow_query};
  SourceReader reader(options.limits);
  VARVE_ASSIGN(const ParsedQuery parsed, parse(query, arguments, reader));
  const auto count = [&](query::Rows rows) {
    meter.rows += rows.size();
    return sink.rows(std::move(rows));
  };
  Status outcome = query::run(parsed.query, {opened, parsed.args}, options, {sink.begin, count});
  meter.end(query.sources, parsed.query, outcome);
  return reader.located(std::move(outcome));
}

Status run_query(const engine::Engine& engine, const Query& query, const Results& results,
                 const Cancellation& stop) {
  std::vector<edn::Form> cells;
  const auto begin = [&](const query::Header& header) {
    cells.resize(header.columns.size());
    return results.begin(header);
  };
  const auto take = [&](const query::Rows& rows) -> Status {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (std::size_t column = 0; column < cells.size(); ++column) {
        cells[column] = rows.cell(row, column);
      }
      VARVE_TRY(results.row(cells));
    }
    return {};
  };
  return run_query(engine, query, Arguments::kSeparate, {begin, take}, stop);
}

Result<std::string> explain(const engine::Engine& engine, const Query& query) {
  VARVE_ASSIGN(const std::vector<Db> opened, open_views(engine, query.sources));
  return explain(engine, query, opened);
}

Result<std::string> explain(const engine::Engine& engine, const Query& query,
                            std::span<const Db> opened) {
  const query::Options options{engine.options().limits, query.fuel};
  SourceReader reader(options.limits);
  VARVE_ASSIGN(const ParsedQuery parsed, parse(query, Arguments::kSeparate, reader));
  return reader.located(query::explain(parsed.query, {opened, parsed.args}, options));
}

Result<edn::Form> pull(const engine::Engine& engine, const View& view, const Source& pattern,
                       const Source& entity, const Cancellation& stop) {
  VARVE_ASSIGN(const Db opened, open_view(engine, view));
  return pull(engine, view, opened, pattern, entity, stop);
}

Result<edn::Form> pull(const engine::Engine& engine, const View& view, const Db& opened,
                       const Source& pattern, const Source& entity, const Cancellation& stop) {
  const query::Options options{engine.options().limits, 0, &stop};
  QueryMeter meter{"pull", engine.options().slow_query};
  SourceReader reader(options.limits);
  VARVE_ASSIGN(const edn::Form pattern_form, reader.read(pattern));
  VARVE_ASSIGN(const edn::Form entity_form, reader.read(entity));
  VARVE_ASSIGN(const EntityId id, reader.located(find_entity(opened, entity_form)));
  Result<edn::Form> pulled = query::pull(opened, pattern_form, id, options);
  meter.rows = pulled && !pulled->is(edn::Kind::kNil) ? 1 : 0;
  meter.end({&view, 1}, pattern_form, pulled);
  return reader.located(std::move(pulled));
}

std::uint64_t queries_run() { return query_count; }

}  // namespace varve::service
