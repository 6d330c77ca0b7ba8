#include "transfer/files/csv_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "transfer/files/csv_layout.h"
#include "transfer/files/numbers.h"

namespace varve::transfer::files {
namespace {

class CsvBlock final : public Block {
 public:
  explicit CsvBlock(CsvReader& reader) : reader_(reader) {}

  [[nodiscard]] std::span<const std::uint64_t> lines() const override { return lines_; }

  std::span<Cell> cells(std::size_t field) override {
    cells_.resize(records_.size());
    reader_.cells(records_, field, cells_);
    return cells_;
  }

  void add(const CsvRecord& record) {
    records_.push_back(record);
    lines_.push_back(record.line);
  }

  Status flush(const RecordFile::Visitor& visit) {
    if (!records_.empty()) VARVE_TRY(visit(*this));
    records_.clear();
    lines_.clear();
    return {};
  }

 private:
  CsvReader& reader_;
  std::vector<CsvRecord> records_;
  std::vector<std::uint64_t> lines_;
  std::vector<Cell> cells_;
};

// Tells whether the newest row adds up those before it in some column, by either decimal mark.
class ColumnSums {
 public:
  bool add(CsvReader& reader, const CsvRecord& record) {
    bool adds_up = false;
    sums_.resize(std::max<std::size_t>(sums_.size(), 2 * record.fields));
    for (std::size_t at = 0; at < 2 * record.fields; ++at) {
      if (!number_.read(reader.cell(record, at / 2).text, ".,"[at % 2])) continue;
      const double value = number_.to_double();
      const double rounding = std::max(std::pow(10.0, -number_.scale) / 2, std::abs(value) * 1e-12);
      adds_up = adds_up || (rows_ > 1 && value != 0 && std::abs(sums_[at] - value) < rounding);
      sums_[at] += value;
    }
    ++rows_;
    return adds_up;
  }

 private:
  std::vector<double> sums_;
  std::uint64_t rows_ = 0;
  Number number_;
};

class CsvFile final : public RecordFile {
 public:
  CsvFile(TextFile& file, CsvLayout layout) : file_(file), layout_(std::move(layout)) {}

  [[nodiscard]] const std::vector<std::string>& headings() const override {
    return layout_.headings;
  }
  [[nodiscard]] std::string where(std::uint64_t line) const override {
    return fmt::format("line {}", line);
  }
  [[nodiscard]] char delimiter() const override { return layout_.dialect.delimiter; }

  Status read(const Visitor& visit) override {
    CsvReader reader = start();
    CsvBlock block(reader);
    const std::size_t most_rows = std::min(kMaxBlockRows, kMaxBlockCells / layout_.headings.size());
    const auto add = [&](const CsvRecord& record, std::string_view label) -> Status {
      if (!footer_sought_ && !label.empty() && says_total(label)) VARVE_TRY(find_totals());
      if (record.line >= footer_line_) return {};
      if (record.fields != layout_.headings.size() || record.fields != layout_.fields)
        VARVE_TRY(check_width(reader, record));
      block.add(record);
      return block.lines().size() < most_rows ? Status() : block.flush(visit);
    };
    VARVE_TRY(each_row(reader, add, [&] { return block.flush(visit); }));
    footer_sought_ = true;
    return {};
  }

  Status skip_footer(std::uint64_t rows) {
    footer_sought_ = true;
    if (rows == 0) return {};
    std::deque<std::uint64_t> last_lines;
    CsvReader reader = start();
    VARVE_TRY(each_row(reader, [&](const CsvRecord& record, std::string_view) {
      last_lines.push_back(record.line);
      if (last_lines.size() > rows) last_lines.pop_front();
      return Status();
    }));
    if (!last_lines.empty()) footer_line_ = last_lines.front();
    return {};
  }

 private:
  CsvReader start() {
    return {file_, layout_.dialect,
            layout_.header_line > 0 ? layout_.header_line : layout_.data_line};
  }

  // Visits each row that is not blank, with its first text unless that is a number or was
  // quoted to mark it as data. `release` must let go of them.
  template <typename Visit, typename Release = Status (*)()>
  Status each_row(CsvReader& reader, Visit visit, Release release = [] { return Status(); }) {
    while (true) {
      VARVE_ASSIGN(const auto records, reader.next());
      if (records.empty()) return {};
      for (const CsvRecord& record : records) {
        if (record.line < layout_.data_line) continue;
        const Cell first = reader.starts_with_digit(record) ? Cell{.kind = Cell::Kind::kBare}
                                                            : reader.first_filled(record);
        if (first.absent()) continue;
        VARVE_TRY(visit(record, first.kind == Cell::Kind::kQuoted ? "" : first.text));
      }
      VARVE_TRY(release());
    }
  }

  // Takes a reading of its own, so it is called only once some row calls itself a total.
  Status find_totals() {
    footer_sought_ = true;
    ColumnSums sums;
    std::uint64_t labelled_line = 0;
    bool adds_up = false;
    CsvReader reader = start();
    VARVE_TRY(each_row(reader, [&](const CsvRecord& record, std::string_view label) {
      adds_up = sums.add(reader, record);
      labelled_line = says_total(label) ? record.line : 0;
      return Status();
    }));
    if (labelled_line == 0) return {};
    if (adds_up) footer_line_ = labelled_line;
    file_.notes.push_back(
        adds_up ? fmt::format(
                      "line {} is left out as the total of the others (--skip-footer 0 keeps it)",
                      labelled_line)
                : fmt::format("line {} is kept, as it is not the sum of the others (--skip-footer "
                              "1 leaves it out)",
                              labelled_line));
    return {};
  }

  Status check_width(CsvReader& reader, const CsvRecord& record) const {
    const std::size_t named = layout_.headings.size();
    bool fits = record.fields == layout_.fields;
    for (std::size_t field = named; fits && field < record.fields; ++field)
      fits = reader.cell(record, field).text.empty();
    if (fits) return {};
    const std::size_t expected = record.fields == layout_.fields ? named : layout_.fields;
    const bool header_differs = layout_.header_line > 0 && expected == named;
    return fail(
        Code::kInvalid,
        fmt::format("the row has {} {}, but {} {}", record.fields,
                    record.fields == 1 ? "field" : "fields",
                    header_differs ? fmt::format("the header on line {} has", layout_.header_line)
                                   : "the other rows have",
                    expected),
        fmt::format("{}, column {}", file_.place(record.line),
                    std::min<std::size_t>(record.fields, expected) + 1),
        record.fields > expected
            ? "put quotes around a cell that holds the delimiter, or see --header and --delimiter"
            : "add the missing cells, even if empty, or leave out last rows with --skip-footer");
  }

  TextFile& file_;
  CsvLayout layout_;
  std::uint64_t footer_line_ = UINT64_MAX;
  bool footer_sought_ = false;
};

}  // namespace

Result<std::unique_ptr<RecordFile>> open_csv(TextFile& file, const Settings& settings) {
  VARVE_ASSIGN(CsvLayout layout, find_layout(file, settings));
  auto csv = std::make_unique<CsvFile>(file, std::move(layout));
  if (settings.footer_rows) VARVE_TRY(csv->skip_footer(*settings.footer_rows));
  return csv;
}

}  // namespace varve::transfer::files
