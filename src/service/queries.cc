#include "service/queries.h"

#include "edn/text.h"
#include "service/entities.h"
#include "service/sources.h"
#include "service/views.h"

namespace varve::service {
namespace {

struct ParsedQuery {
  std::vector<Db> sources;
  edn::Form query;
  std::vector<edn::Form> args;
};

Result<ParsedQuery> parse(const engine::Engine& engine, const Query& query, Arguments arguments,
                          SourceReader& reader) {
  ParsedQuery parsed;
  VARVE_ASSIGN(parsed.sources, open_views(engine, query.sources));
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
  const query::Options options{engine.options().limits, query.fuel, &stop};
  SourceReader reader(options.limits);
  VARVE_ASSIGN(const ParsedQuery parsed, parse(engine, query, arguments, reader));
  return reader.located(query::run(parsed.query, {parsed.sources, parsed.args}, options, sink));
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
  const query::Options options{engine.options().limits, query.fuel};
  SourceReader reader(options.limits);
  VARVE_ASSIGN(const ParsedQuery parsed, parse(engine, query, Arguments::kSeparate, reader));
  return reader.located(query::explain(parsed.query, {parsed.sources, parsed.args}, options));
}

Result<edn::Form> pull(const engine::Engine& engine, const View& view, const Source& pattern,
                       const Source& entity, const Cancellation& stop) {
  const query::Options options{engine.options().limits, 0, &stop};
  SourceReader reader(options.limits);
  VARVE_ASSIGN(const Db db, open_view(engine, view));
  VARVE_ASSIGN(const edn::Form pattern_form, reader.read(pattern));
  VARVE_ASSIGN(const edn::Form entity_form, reader.read(entity));
  VARVE_ASSIGN(const EntityId id, reader.located(find_entity(db, entity_form)));
  return reader.located(query::pull(db, pattern_form, id, options));
}

}  // namespace varve::service
