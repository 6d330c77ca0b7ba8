#include "transfer/export/exporter.h"

#include <algorithm>
#include <cmath>

#include "edn/syntax.h"
#include "table/spreadsheet.h"
#include "table/types.h"
#include "transfer/files/records.h"

namespace varve::transfer {
namespace {

// Whether a spreadsheet reads the cell's text as a number, even after a minus sign.
bool is_plain_number(ValueView cell) {
  if (cell.type() == ValueType::kDouble) return std::isfinite(cell.as_double());
  return cell.type() == ValueType::kLong || cell.type() == ValueType::kRef ||
         cell.type() == ValueType::kBigint || cell.type() == ValueType::kBigdec;
}

// Whether a reader might split the text, at what it takes for a delimiter or a line end.
bool may_be_split(std::string_view text) {
  return std::ranges::any_of(text, [](char c) {
    return c == ',' || c == ';' || c == '|' || c == '"' || (c >= '\0' && c < ' ');
  });
}

// Quotes also tell an empty text from nil, and keep readers from trimming a text and from dropping
// its row as a total.
bool needs_quotes(std::string_view text) {
  const auto may_be_padding = [](char c) { return c <= ' ' || c > '~'; };
  return text.empty() || may_be_padding(text.front()) || may_be_padding(text.back()) ||
         may_be_split(text) || files::says_total(text);
}

}  // namespace

Exporter::Exporter(table::Table table, ExportOptions options)
    : table_(std::move(table)), options_(options) {
  for (const table::TableColumn& column : table_.columns) {
    std::string key(1, json_keys_.empty() ? '{' : ',');
    edn::append_quoted(key, column.name);
    json_keys_.push_back(key + ':');
  }
}

std::string_view Exporter::begin() {
  if (options_.format != ExportFormat::kCsv)
    return options_.format == ExportFormat::kJson ? "[" : "";
  // Import takes a file with every heading in quotes for one where quotes mean nothing.
  const bool sparing = std::ranges::all_of(table_.columns, needs_quotes, &table::TableColumn::name);
  for (const table::TableColumn& column : table_.columns) {
    add_csv_text(column.name, sparing ? may_be_split(column.name) : needs_quotes(column.name));
    piece_ += ',';
  }
  piece_.back() = '\n';
  return piece_;
}

Result<std::string_view> Exporter::add(const RowBatch& rows) {
  if (!std::ranges::equal(rows.fields, table_.columns, {}, &RowBatch::Field::attribute,
                          &table::TableColumn::attribute)) {
    return fail(Code::kConflict, "the table's columns changed as the export began",
                "table " + table_.name, "run it again");
  }
  piece_.clear();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    options_.format == ExportFormat::kCsv ? add_csv_row(rows, row) : add_json_row(rows, row);
    has_rows_ = true;
  }
  return piece_;
}

std::string_view Exporter::end() const {
  if (options_.format != ExportFormat::kJson) return {};
  return has_rows_ ? "\n]\n" : "]\n";
}

void Exporter::add_csv_row(const RowBatch& rows, std::size_t row) {
  for (std::size_t i = 0; i < rows.fields.size(); ++i) {
    const ValueView cell = rows.fields[i].cells[row];
    if (cell.is_nil() || is_plain_number(cell)) {
      table::append_text(piece_, table_.columns[i], cell);
    } else {
      cell_.clear();
      table::append_text(cell_, table_.columns[i], cell);
      add_csv_text(cell_, needs_quotes(cell_));
    }
    piece_ += ',';
  }
  piece_.back() = '\n';
}

void Exporter::add_csv_text(std::string_view text, bool quoted) {
  if (quoted) piece_ += '"';
  if (!options_.raw && table::needs_apostrophe(text)) piece_ += '\'';
  for (std::size_t at = text.find('"'); at != std::string_view::npos; at = text.find('"')) {
    piece_.append(text.substr(0, at + 1)).append(1, '"');
    text.remove_prefix(at + 1);
  }
  piece_ += text;
  if (quoted) piece_ += '"';
}

void Exporter::add_json_row(const RowBatch& rows, std::size_t row) {
  if (options_.format == ExportFormat::kJson) piece_ += has_rows_ ? ",\n" : "\n";
  for (std::size_t i = 0; i < rows.fields.size(); ++i) {
    piece_ += json_keys_[i];
    table::append_json(piece_, table_.columns[i], rows.fields[i].cells[row]);
  }
  piece_ += options_.format == ExportFormat::kJson ? "}" : "}\n";
}

}  // namespace varve::transfer
