#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "edn/text.h"
#include "engine/engine.h"
#include "model/convert.h"
#include "service/destination.h"
#include "service/local.h"
#include "support/expect.h"
#include "support/temp_folder.h"
#include "transfer/import/import.h"

namespace varve::transfer::importer {

using test::fails_with;
using test::must;
using Lines = std::vector<std::string>;

// A table's name, and its CSV.
using Texts = std::vector<std::pair<std::string, std::string>>;

// Passes on so many transactions, and then fails as a lost connection does.
class Breaking final : public Destination {
 public:
  Breaking(std::unique_ptr<Destination> real, std::size_t writes)
      : real_(std::move(real)), writes_(writes) {}

  Result<std::vector<table::Table>> tables() override { return real_->tables(); }
  Status read(const std::string& table, std::span<const std::string> columns,
              const Visitor& visit) override {
    return real_->read(table, columns, visit);
  }
  Result<Written> define(const edn::Form& forms) override {
    return writes_-- == 0 ? fail(Code::kUnavailable, "broken") : real_->define(forms);
  }
  Result<Written> write(RowBatch rows) override {
    return writes_-- == 0 ? fail(Code::kUnavailable, "broken") : real_->write(std::move(rows));
  }

 private:
  std::unique_ptr<Destination> real_;
  std::size_t writes_;
};

// Imports real files into a real engine.
class ImportRig : public testing::Test {
 protected:
  Result<ImportReport> run(std::vector<Input> inputs, ImportOptions options = {},
                           std::size_t writes = SIZE_MAX) {
    options.batch_bytes = batch_bytes_;
    options.sort_bytes = 100;
    Breaking destination(service::import_destination(*service_, database_), writes);
    return run_import(std::move(inputs), options, destination);
  }

  std::vector<Input> files(const Texts& texts) {
    std::vector<Input> inputs;
    for (const auto& [table, text] : texts) {
      const std::string path = folder_.path(table + ".csv");
      std::ofstream(path) << text;
      inputs.push_back({table, [path](const WantedTypes& wanted) {
                          return open_file(path,
                                           {.forced = wanted.forced, .existing = wanted.existing});
                        }});
    }
    return inputs;
  }

  Result<ImportReport> load(const Texts& texts, ImportOptions options = {}) {
    return run(files(texts), std::move(options));
  }

  // Passes if the import fails so, and leaves no trace.
  testing::AssertionResult refuses(const Texts& texts, ImportOptions options, Code code,
                                   const Lines& parts) {
    const auto before = basis();
    const auto result = load(texts, std::move(options));
    for (const std::string& part : parts) {
      if (auto found = fails_with(result, code, part); !found) return found;
    }
    return basis() == before ? testing::AssertionSuccess()
                             : testing::AssertionFailure() << "something was committed";
  }

  // Nothing if there is no database.
  std::optional<T> basis() {
    const auto stats = service_->database_stats({database_});
    return stats ? std::optional(stats->basis) : std::nullopt;
  }

  void create(const std::string& schema) { must(service_->create_database(database_, {schema})); }

  // In key order, as EDN values with spaces between them.
  Lines rows(const std::string& table) {
    Lines lines;
    const auto add = [&](const RowBatch& batch) {
      for (std::size_t row = 0; row < batch.size(); ++row) {
        Lines cells;
        for (const auto& field : batch.fields)
          cells.push_back(edn::print(to_form(field.cells[row])));
        lines.push_back(fmt::format("{}", fmt::join(cells, " ")));
      }
      return Status();
    };
    must(service_->read_rows({{database_}, table}, add, Cancellation()));
    return lines;
  }

  table::Table stored(const std::string& name) {
    const auto tables = must(service_->tables({database_}));
    return tables.at(std::ranges::find(tables, name, &table::Table::name) - tables.begin());
  }

  static std::string notes(const ImportReport& report) {
    std::string all;
    for (const TableReport& table : report.tables)
      all += fmt::format("{}\n", fmt::join(table.notes, "\n"));
    return all;
  }

  // Room for about this many cells in a transaction.
  void batch_cells(std::size_t cells) { batch_bytes_ = cells * 32; }

  test::TempFolder folder_;
  std::string database_ = "shop";
  std::size_t batch_bytes_ = ImportOptions().batch_bytes;
  std::unique_ptr<engine::Engine> engine_ = must(engine::Engine::open(folder_.path("data"), {}));
  std::unique_ptr<service::Service> service_ = service::local_service(*engine_);
};

}  // namespace varve::transfer::importer
