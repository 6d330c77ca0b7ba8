#include <algorithm>
#include <exception>

#include "api/access.h"
#include "query/query.h"
#include "service/entities.h"
#include "service/sources.h"

namespace varve::inline v1 {
namespace {

using edn::Form;

// Gives `take` each row as users get it, and returns the result's shape.
Result<query::Shape> run_text(std::string_view text, const std::vector<Data>& inputs,
                              std::span<const Db> sources, const Limits& limits,
                              const std::function<Status(Form)>& take) {
  service::SourceReader reader(limits);
  VARVE_ASSIGN(const Form form, reader.read({.bytes = std::string(text), .origin = "query"}));
  std::vector<Form> args;
  for (const Data& input : inputs) {
    const std::string origin = "input " + std::to_string(args.size() + 1);
    VARVE_ASSIGN(args.emplace_back(), reader.read(DataAccess::source(input, origin)));
  }
  query::Header header;
  const auto begin = [&](const query::Header& given) {
    header = given;
    return Status();
  };
  const auto rows = [&](const query::Rows& batch) -> Status {
    for (std::size_t row = 0; row < batch.size(); ++row) VARVE_TRY(take(batch.item(header, row)));
    return {};
  };
  VARVE_TRY(reader.located(query::run(form, {sources, args}, {limits}, {begin, rows})));
  return header.shape;
}

}  // namespace

Database::Database(State state) : state_(std::make_shared<const State>(std::move(state))) {}

std::uint64_t Database::basis() const { return state_->db.basis(); }

Database Database::as_of(std::uint64_t t) const {
  return t < basis() ? Database({state_->db.as_of(t), state_->limits}) : *this;
}

Result<Database> Database::as_of(Instant instant) const {
  VARVE_ASSIGN(const T t, state_->db.t_at(instant.time_since_epoch().count()));
  return as_of(t);
}

Database Database::since(std::uint64_t t) const {
  return Database({state_->db.since(std::min(t, basis())), state_->limits});
}

Result<Database> Database::since(Instant instant) const {
  VARVE_ASSIGN(const T t, state_->db.t_at(instant.time_since_epoch().count()));
  return since(t);
}

Database Database::history() const { return Database({state_->db.history(), state_->limits}); }

Result<Data> Database::query(std::string_view query, const std::vector<Data>& inputs,
                             const std::vector<Database>& others) const {
  std::vector<Form> items;
  std::size_t bytes = 0;
  const auto keep = [&](Form item) -> Status {
    bytes += form_bytes(item);
    items.push_back(std::move(item));
    if (bytes <= state_->limits.max_query_memory) return {};
    return fail(Code::kLimit, "the result is larger than max_query_memory", "query",
                "take it a row at a time with for_each");
  };
  VARVE_ASSIGN(const query::Shape shape,
               run_text(query, inputs, state_->with(others), state_->limits, keep));
  if (shape == query::Shape::kRelation || shape == query::Shape::kCollection) {
    return DataAccess::wrap(Form::vector(std::move(items)));
  }
  return items.empty() ? Data() : DataAccess::wrap(std::move(items.front()));
}

Status Database::for_each(std::string_view query, const std::vector<Data>& inputs,
                          const std::function<bool(const Data&)>& visit,
                          const std::vector<Database>& others) const {
  bool stopped = false;
  std::exception_ptr thrown;
  const auto pass_on = [&](Form item) -> Status {
    try {
      if (visit(DataAccess::wrap(std::move(item)))) return {};
    } catch (...) {
      thrown = std::current_exception();
    }
    stopped = true;
    return fail(Code::kCancelled, "the visitor stopped the query");
  };
  const auto shape = run_text(query, inputs, state_->with(others), state_->limits, pass_on);
  if (thrown) std::rethrow_exception(thrown);
  return shape || stopped ? Status() : std::unexpected(shape.error());
}

Result<Data> Database::pull(std::string_view pattern, const Data& entity) const {
  service::SourceReader reader(state_->limits);
  VARVE_ASSIGN(const Form form, reader.read({.bytes = std::string(pattern), .origin = "pattern"}));
  VARVE_ASSIGN(const Form name, reader.read(DataAccess::source(entity, "entity")));
  VARVE_ASSIGN(const EntityId id, service::find_entity(state_->db, name));
  VARVE_ASSIGN(Form map, reader.located(query::pull(state_->db, form, id, {state_->limits})));
  return DataAccess::wrap(std::move(map));
}

std::vector<Db> Database::State::with(const std::vector<Database>& others) const {
  std::vector<Db> sources{db};
  for (const Database& other : others) sources.push_back(other.state_->db);
  return sources;
}

}  // namespace varve::inline v1
