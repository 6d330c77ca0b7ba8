#include "transfer/import/gather.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <utility>

#include "transfer/files/names.h"
#include "transfer/import/concatenate.h"
#include "transfer/sqlite/sqlite.h"

namespace varve::transfer {
namespace {

Input text_file_input(const std::string& path, const GatherOptions& options) {
  const std::string table = options.table.empty() ? table_name_of(path) : snake_case(options.table);
  const auto open = [path, table, options, opened = false](
                        const WantedTypes& wanted) mutable -> Result<std::unique_ptr<Source>> {
    std::error_code error;
    if (std::exchange(opened, true) && !std::filesystem::is_regular_file(path, error)) {
      return fail(Code::kInvalid,
                  "a column needs the type that it has elsewhere, and a pipe cannot be read again",
                  path == "-" ? "standard input" : path,
                  "give references their keys' types with --type, or import from a file");
    }
    FileOptions file = options.file;
    file.forced = wanted.forced;
    file.existing = wanted.existing;
    // Later scans have stages of their own.
    const auto opening = std::make_shared<bool>(true);
    file.progress = [opening, stage = "reading " + table, report = options.progress](
                        std::uint64_t done, std::uint64_t total) {
      return *opening ? report(stage, total == 0 ? 0 : static_cast<double>(done) / total)
                      : Status();
    };
    auto source = open_file(path, std::move(file));
    *opening = false;
    return source;
  };
  return {table, open};
}

// Keeps the tables that --table lists.
Status choose_tables(ForeignDatabase& database, std::string_view listed) {
  std::vector<Input> chosen;
  for (const auto word : std::views::split(listed, ',')) {
    const std::string name = snake_case(std::string_view(word.begin(), word.end()));
    const auto found = std::ranges::find(database.inputs, name, &Input::table);
    if (found == database.inputs.end()) {
      const auto names = std::views::transform(database.inputs, &Input::table);
      return fail(Code::kNotFound, "the database has no table " + name, "--table",
                  fmt::format("it has {}", fmt::join(names, ", ")));
    }
    chosen.push_back(*found);
  }
  database = {std::move(chosen)};
  return {};
}

// Without a connection, `path` is a SQLite file.
Result<ForeignDatabase> open_foreign_database(const std::string& path,
                                              std::shared_ptr<PostgresConnection> connection,
                                              const GatherOptions& options) {
  const ForeignOptions foreign = {options.lose_precision,
                                  [report = options.progress](std::string_view table) {
                                    return report(fmt::format("reading {}", table), 0);
                                  }};
  const std::string place = connection ? "PostgreSQL" : path;  // a URL may hold a password
  VARVE_ASSIGN(ForeignDatabase database, connection ? open_postgres(std::move(connection), foreign)
                                                    : open_sqlite(path, foreign));
  if (database.inputs.empty()) return fail(Code::kInvalid, "the database has no tables", place);
  if (!options.table.empty()) VARVE_TRY(choose_tables(database, options.table));
  return database;
}

}  // namespace

Result<ForeignDatabase> gather_inputs(const GatherOptions& options) {
  ForeignDatabase all;
  std::map<std::string, std::vector<Input>> files;  // by table
  for (const std::string& path : options.paths) {
    VARVE_ASSIGN(auto connection, options.connect(path));
    if (!connection && !is_sqlite_file(path)) {
      const Input file = text_file_input(path, options);
      files[file.table].push_back(file);
      continue;
    }
    VARVE_ASSIGN(ForeignDatabase one, open_foreign_database(path, std::move(connection), options));
    std::ranges::move(one.inputs, std::back_inserter(all.inputs));
    std::ranges::move(one.notes, std::back_inserter(all.notes));
  }
  for (auto& [table, parts] : files) all.inputs.push_back(concatenate(std::move(parts)));
  return all;
}

}  // namespace varve::transfer
