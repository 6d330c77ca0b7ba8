#include "transfer/import/import.h"

#include "transfer/import/stages.h"

namespace varve::transfer {
namespace {

TableReport report_on(const importer::TablePlan& plan) {
  TableReport report{.table = plan.table,
                     .created = !plan.stored,
                     .rows = plan.rows(),
                     .added = plan.rows() - plan.known.size(),
                     .deleted = plan.doomed.size(),
                     .datoms = plan.datoms};
  for (std::size_t column = 0; plan.stored && column < plan.columns.size(); ++column) {
    if (plan.before(column) == nullptr) report.new_columns.push_back(plan.names({column}));
  }
  if (plan.source) report.notes = plan.source->table().notes;
  report.notes.insert(report.notes.end(), plan.notes.begin(), plan.notes.end());
  return report;
}

std::vector<TableReport> report_on(const importer::Job& job) {
  std::vector<TableReport> reports;
  for (const importer::TablePlan& plan : job.tables) {
    if (plan.source || !plan.doomed.empty()) reports.push_back(report_on(plan));
  }
  return reports;
}

}  // namespace

Status check_import_flags(const ImportOptions& options) {
  VARVE_TRY(importer::parse_flags(options, {}));
  return {};
}

Result<ImportReport> run_import(std::vector<Input> inputs, const ImportOptions& options,
                                Destination& destination) {
  VARVE_ASSIGN(importer::Flags flags, importer::parse_flags(options, inputs));
  importer::Job job{.options = options, .destination = destination, .stage = "checking"};
  VARVE_TRY(plan_tables(job, std::move(inputs), flags));
  VARVE_TRY(plan_references(job, flags));
  VARVE_TRY(check_tables(job));
  ImportReport report{.tables = report_on(job)};
  if (options.checked) options.checked(report);
  if (options.dry_run) return report;

  if (Status status = commit_tables(job, report); !status) {
    std::string& remedy = status.error().remedy;
    if (report.transactions != 0) {
      remedy += remedy.empty() ? "" : "; ";
      remedy += "part of the import is committed, and the same command completes it";
    }
    return std::unexpected(std::move(status).error());
  }
  report.tables = report_on(job);
  return report;
}

}  // namespace varve::transfer
