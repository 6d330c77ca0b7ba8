#include "cli/import_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "cli/input.h"
#include "net/postgres/connection.h"
#include "transfer/files/names.h"
#include "transfer/import/concatenate.h"
#include "transfer/sqlite/sqlite.h"

namespace varve::cli {
namespace {

transfer::Input file_input(const std::string& path, const InputOptions& options) {
  const std::string table =
      options.table.empty() ? transfer::table_name_of(path) : transfer::snake_case(options.table);
  const auto open = [path, table, options,
                     opened = false](const transfer::WantedTypes& wanted) mutable
      -> Result<std::unique_ptr<transfer::Source>> {
    std::error_code error;
    if (std::exchange(opened, true) && !std::filesystem::is_regular_file(path, error)) {
      return fail(Code::kInvalid,
                  "a column needs the type that it has elsewhere, and a pipe cannot be read again",
                  file_label(path),
                  "give references their keys' types with --type, or import from a file");
    }
    transfer::FileOptions file = options.file;
    file.forced = wanted.forced;
    file.existing = wanted.existing;
    // Later scans have stages of their own.
    const auto opening = std::make_shared<bool>(true);
    file.progress = [opening, stage = "reading " + table, report = options.progress](
                        std::uint64_t done, std::uint64_t total) {
      return *opening ? report(stage, total == 0 ? 0 : static_cast<double>(done) / total)
                      : Status();
    };
    auto source = transfer::open_file(path, std::move(file));
    *opening = false;
    return source;
  };
  return {table, open};
}

// Keeps the tables that --table lists.
Status choose_tables(transfer::ForeignDatabase& database, std::string_view listed) {
  std::vector<transfer::Input> chosen;
  for (const auto word : std::views::split(listed, ',')) {
    const std::string name = transfer::snake_case(std::string_view(word.begin(), word.end()));
    const auto found = std::ranges::find(database.inputs, name, &transfer::Input::table);
    if (found == database.inputs.end()) {
      const auto names = std::views::transform(database.inputs, &transfer::Input::table);
      return fail(Code::kNotFound, "the database has no table " + name, "--table",
                  fmt::format("it has {}", fmt::join(names, ", ")));
    }
    chosen.push_back(*found);
  }
  database = {std::move(chosen)};
  return {};
}

Result<transfer::ForeignDatabase> open_database(const std::string& path,
                                                const InputOptions& options) {
  const transfer::ForeignOptions foreign = {options.lose_precision,
                                            [report = options.progress](std::string_view table) {
                                              return report(fmt::format("reading {}", table), 0);
                                            }};
  transfer::ForeignDatabase database;
  if (net::is_postgres_url(path)) {
    VARVE_ASSIGN(auto connection, net::connect_postgres(path));
    VARVE_ASSIGN(database, transfer::open_postgres(std::move(connection), foreign));
  } else {
    VARVE_ASSIGN(database, transfer::open_sqlite(path, foreign));
  }
  if (database.inputs.empty()) {
    return fail(Code::kInvalid, "the database has no tables",
                net::is_postgres_url(path) ? "PostgreSQL" : path);
  }
  if (!options.table.empty()) VARVE_TRY(choose_tables(database, options.table));
  return database;
}

}  // namespace

Status check_input_options(const InputOptions& options) {
  if (options.paths.empty()) {
    return fail(Code::kInvalid, "there is nothing to import", {}, "name a file after the database");
  }
  for (const std::string& path : options.paths) {
    // Taken for a file, it would be quoted in an error, password and all.
    const std::size_t scheme = path.find("://");
    if (scheme == std::string::npos || net::is_postgres_url(path)) continue;
    return fail(Code::kInvalid, "only a URL that starts with postgresql:// can be imported",
                path.substr(0, scheme) + "://", "download a file first, or pipe it to -");
  }
  return {};
}

Result<transfer::ForeignDatabase> gather_inputs(const InputOptions& options) {
  transfer::ForeignDatabase all;
  std::map<std::string, std::vector<transfer::Input>> files;  // by table
  for (const std::string& path : options.paths) {
    if (!net::is_postgres_url(path) && !transfer::is_sqlite_file(path)) {
      const transfer::Input file = file_input(path, options);
      files[file.table].push_back(file);
      continue;
    }
    VARVE_ASSIGN(transfer::ForeignDatabase one, open_database(path, options));
    std::ranges::move(one.inputs, std::back_inserter(all.inputs));
    std::ranges::move(one.notes, std::back_inserter(all.notes));
  }
  for (auto& [table, parts] : files) all.inputs.push_back(transfer::concatenate(std::move(parts)));
  return all;
}

}  // namespace varve::cli
