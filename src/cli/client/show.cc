#include "cli/client/show.h"

#include <array>

#include "cli/interrupt.h"
#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

using edn::Form;

std::vector<Form> change_cells(const service::Change& change) {
  return {count_form(raw(change.entity)), Form::keyword(change.attribute), change.value,
          Form::boolean(change.added)};
}

// One row for the transaction if the format nests, else one for each datom.
Status print_log_entry(Printer& printer, Format format, const service::LogEntry& entry) {
  const Form t = count_form(entry.t);
  const Form instant = instant_form(entry.instant);
  std::vector<Form> datoms;
  for (const service::Change& change : entry.changes) {
    std::vector<Form> cells = change_cells(change);
    if (nests(format)) {
      datoms.push_back(Form::vector(std::move(cells)));
    } else {
      cells.insert(cells.begin(), {t, instant});
      VARVE_TRY(printer.row(cells));
    }
  }
  return nests(format) ? printer.row(std::array{t, instant, Form::vector(std::move(datoms))})
                       : Status();
}

}  // namespace

Status show_query(const Session& session, const service::Query& query) {
  const Interrupt interrupt;
  std::unique_ptr<Printer> printer;
  std::uint64_t rows = 0;
  const auto begin = [&](const query::Header& header) {
    printer = result_printer(session.format, header);
    return Status();
  };
  const auto row = [&](std::span<const Form> cells) -> Status {
    VARVE_TRY(interrupt.check());
    ++rows;
    return printer->row(cells);
  };
  VARVE_TRY(session.service.query(query, {begin, row}, interrupt.cancellation()));
  if (!printer) return fail(Code::kUnavailable, "the server ended the query without a result");
  VARVE_TRY(printer->finish());
  if (session.format == Format::kTable && output_is_terminal()) {
    tell("(" + counted(rows, "row") + ")");
  }
  return {};
}

Status show_plan(const Session& session, const service::Query& query) {
  VARVE_ASSIGN(std::string plan, session.service.explain(query));
  if (!plan.ends_with('\n')) plan += '\n';
  if (session.format == Format::kTable) return write_out(plan);
  return print_record(session.format, {{"plan", Form::string(plan)}});
}

Status show_pull(const Session& session, const service::View& view, const service::Source& pattern,
                 const service::Source& entity) {
  const Interrupt interrupt;
  VARVE_ASSIGN(const Form map,
               session.service.pull(view, pattern, entity, interrupt.cancellation()));
  return print_map(session.format, map);
}

Status show_log(const Session& session, const std::string& database, T from, bool follow) {
  const Interrupt interrupt;
  const auto printer = nests(session.format)
                           ? lines_printer(session.format, {"t", "instant", "datoms"})
                           : lines_printer(session.format, {"t", "instant", "entity", "attribute",
                                                            "value", "added"});
  const auto visit = [&](const service::LogEntry& entry) -> Status {
    VARVE_TRY(print_log_entry(*printer, session.format, entry));
    return follow ? printer->flush() : Status();
  };
  VARVE_TRY(session.service.log(database, from, follow, visit, interrupt.cancellation()));
  return printer->finish();
}

Status show_history(const Session& session, const std::string& database,
                    const service::Source& entity) {
  const Interrupt interrupt;
  const auto printer =
      records_printer(session.format, {"t", "instant", "attribute", "old", "new", "by"});
  const auto visit = [&](const service::Revision& revision) -> Status {
    VARVE_TRY(interrupt.check());
    const bool blank = revision.metadata.items().empty() && !nests(session.format);
    return printer->row(std::array{count_form(revision.t), instant_form(revision.instant),
                                   Form::keyword(revision.attribute), revision.before,
                                   revision.after, blank ? Form() : revision.metadata});
  };
  VARVE_TRY(session.service.history(database, entity, visit));
  return printer->finish();
}

Status show_stats(const Session& session, const service::View& view) {
  VARVE_ASSIGN(const service::DatabaseStats stats, session.service.database_stats(view));
  return print_record(session.format, {{"basis_t", count_form(stats.basis)},
                                       {"index_basis_t", count_form(stats.index_basis)},
                                       {"datoms", count_form(stats.datoms)},
                                       {"entities", count_form(stats.entities)},
                                       {"attributes", count_form(stats.attributes)}});
}

}  // namespace varve::cli
