#include "transfer/import/import.h"

#include "cli/client/client_command.h"
#include "cli/interrupt.h"
#include "cli/output/import_report.h"
#include "cli/output/output.h"
#include "net/postgres/connection.h"
#include "service/destination.h"
#include "transfer/import/gather.h"

namespace varve::cli {
namespace {

Parameters text_file_parameters(transfer::FileOptions& file) {
  const auto add_null = [&file](std::string_view text) {  // which may be empty
    file.nulls.emplace_back(text);
    return Status();
  };
  return {
      {"--input-format", "FORMAT", "A text file's format: csv, tsv, json or jsonl",
       into(file.format)},
      {"--delimiter", "CHAR", "What separates its cells; `tab` for a tab", into(file.delimiter)},
      {"--encoding", "NAME", "utf-8, utf-16le, windows-1252, or any other that iconv knows",
       into(file.encoding)},
      {"--header", "LINE", "The line that names the columns, or `none`", into(file.header)},
      {"--skip-footer", "N", "Rows at the end that are not data", into(file.skip_footer)},
      {"--json-array", "KEY", "The member of a JSON object that holds the rows",
       into(file.json_array)},
      {"--date-order", "ORDER", "dmy, mdy or ymd", into(file.date_order)},
      {"--decimal", "MARK", "point or comma", into(file.decimal)},
      {"--null", "TEXT", "A cell that means no value; repeatable", add_null,
       Parameter::Use::kRepeated},
      flag("--raw", "Keep the apostrophe with which export disarms a formula", file.raw)};
}

Status check_import_paths(const std::vector<std::string>& paths) {
  if (paths.empty()) {
    return fail(Code::kInvalid, "there is nothing to import", {}, "name a file after the database");
  }
  for (const std::string& path : paths) {
    // Taken for a file, it would be quoted in an error, password and all.
    const std::size_t scheme = path.find("://");
    if (scheme == std::string::npos || net::is_postgres_url(path)) continue;
    return fail(Code::kInvalid, "only a URL that starts with postgresql:// can be imported",
                path.substr(0, scheme) + "://", "download a file first, or pipe it to -");
  }
  return {};
}

Result<std::shared_ptr<transfer::PostgresConnection>> connect_if_postgres(const std::string& path) {
  if (!net::is_postgres_url(path)) return nullptr;
  return net::connect_postgres(path);
}

class ImportCommand final : public ClientCommand {
  Parameters own_parameters() override {
    constexpr auto kRepeated = Parameter::Use::kRepeated;
    Parameters all = {
        database_argument(database_),
        {"FILE", "",
         "CSV, TSV, JSON or JSON Lines, perhaps gzipped; SQLite; or a postgresql:// URL",
         into(inputs_.paths), kRepeated},
        {"--table", "NAME",
         "The files' table (each file's name); of a database, the tables to import",
         into(inputs_.table)},
        {"--key", "COL[,COL]", "What identifies a new table's rows. Any COL may be TABLE.COL",
         into(options_.keys), kRepeated},
        {"--type", "COL=TYPE",
         "string, long, bigdec, double, boolean, date, instant, uuid, json, ...",
         into(options_.types), kRepeated},
        {"--ref", "COL=TABLE", "The column holds keys of that table", into(options_.references),
         kRepeated},
        flag("--replace", "Also delete the rows that the file lacks", options_.replace),
        flag("--dry-run", "Check everything and report, but commit nothing", options_.dry_run),
        flag("--lose-precision", "Let a database's values be rounded, as microseconds are",
             inputs_.lose_precision)};
    append(all, text_file_parameters(inputs_.file), "Text files, where they do not tell");
    return all;
  }

  [[nodiscard]] Status validate() const override {
    VARVE_TRY(ClientCommand::validate());
    if (database_.contains("://")) {
      return fail(Code::kInvalid, "the database's name comes first", {}, "varve import DB URL");
    }
    VARVE_TRY(check_import_paths(inputs_.paths));
    return transfer::check_import_flags(options_);
  }

  Status prepare(engine::Options& options) override {
    options.create = true;
    return {};
  }

  [[nodiscard]] bool needs_sync() const override { return true; }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const transfer::ImportReport report, import_all(session));
    return print_import_report(session.format, database_, options_.dry_run, report, notes_);
  }

  Result<transfer::ImportReport> import_all(const Session& session) {
    std::optional<ProgressBar> bar(std::in_place, false);
    // Until there is a commit to finish, a signal may just kill.
    std::optional<Interrupt> interrupt;
    options_.limits = inputs_.file.limits = session.limits;
    options_.progress = inputs_.progress = [&](std::string_view stage, double fraction) {
      bar->show(fraction, stage);
      return interrupt ? interrupt->check() : Status();
    };
    options_.checked = [&](const transfer::ImportReport& report) {
      bar.emplace(false);
      interrupt.emplace();
      tell_import_plan(report, notes_);
    };
    VARVE_ASSIGN(transfer::ForeignDatabase gathered, transfer::gather_inputs(inputs_));
    notes_ = std::move(gathered.notes);
    return transfer::run_import(std::move(gathered.inputs), options_,
                                *service::import_destination(session.service, database_));
  }

  std::string database_;
  transfer::GatherOptions inputs_{.connect = connect_if_postgres};
  transfer::ImportOptions options_;
  std::vector<std::string> notes_;
};

const Registration kImportCommand(
    {"import", "Make tables of files, or of a SQLite or PostgreSQL database, or update them",
     "varve import shop customers.csv orders.csv --ref orders.customer_id=customers",
     make<ImportCommand>});

}  // namespace
}  // namespace varve::cli
