#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/row_batch.h"
#include "table/table.h"

namespace varve::transfer {

enum class ExportFormat : std::uint8_t { kCsv, kJson, kJsonLines };

struct ExportOptions {
  ExportFormat format = ExportFormat::kCsv;
  bool raw = false;  // leave CSV cells that a spreadsheet would run as they are
};

// Turns a table's rows into the text of a file, piece by piece. Each piece is valid until the next.
class Exporter {
 public:
  Exporter(table::Table table, ExportOptions options);

  std::string_view begin();
  // `rows` has the table's columns, in order.
  Result<std::string_view> add(const RowBatch& rows);
  // After a failure leave this out, so that JSON does not pass for complete.
  [[nodiscard]] std::string_view end() const;

 private:
  void add_csv_row(const RowBatch& rows, std::size_t row);
  void add_csv_text(std::string_view text, bool quoted);
  void add_json_row(const RowBatch& rows, std::size_t row);

  table::Table table_;
  ExportOptions options_;
  std::vector<std::string> json_keys_;  // each with the punctuation around it
  bool has_rows_ = false;
  std::string piece_;
  std::string cell_;
};

}  // namespace varve::transfer
