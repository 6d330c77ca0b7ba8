#include "cli/output/table.h"

#include <algorithm>

#include "base/limits.h"
#include "cli/output/cells.h"
#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

constexpr std::size_t kPageRows = 1000;
// A wider value pushes its own row out of line, and no other.
constexpr std::size_t kWidestColumn = 60;

class TablePrinter final : public Printer {
 public:
  explicit TablePrinter(const std::vector<std::string>& names) : columns_(names.size()) {
    for (std::size_t i = 0; i < names.size(); ++i) heading_.push_back(measure(i, names[i]));
  }

  Status row(std::span<const edn::Form> cells) override {
    Line& line = page_.emplace_back();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      line.push_back(measure(i, cell_text(cells[i])));
      if (!started_ && !is_number(cells[i])) columns_[i].numeric = false;
    }
    return page_.size() < kPageRows && page_bytes_ < kMiB ? Status() : flush();
  }

  Status flush() override {
    if (page_.empty()) return {};
    if (!started_) VARVE_TRY(start());
    for (const Line& line : page_) VARVE_TRY(print(line));
    page_.clear();
    page_bytes_ = 0;
    return flush_out();
  }

  Status finish() override { return started_ || !page_.empty() ? flush() : start(); }

 private:
  using Line = std::vector<std::string>;
  struct Column {
    std::size_t width = 0;
    bool numeric = true;
  };

  std::string measure(std::size_t column, std::string_view text) {
    std::string shown = printable(text);
    std::size_t& width = columns_[column].width;
    width = std::max(width, std::min(display_width(shown), kWidestColumn));
    page_bytes_ += shown.size();
    return shown;
  }

  Status start() {
    started_ = true;
    Line rule;
    for (const Column& column : columns_) rule.emplace_back(column.width, '-');
    VARVE_TRY(print(heading_));
    return print(rule);
  }

  [[nodiscard]] Status print(const Line& line) const {
    std::string text;
    std::size_t owed = 0;  // spaces, which are left out at the end of the line
    for (std::size_t i = 0; i < line.size(); ++i) {
      const Column& column = columns_[i];
      const std::size_t padding = column.width - std::min(display_width(line[i]), column.width);
      if (column.numeric) owed += padding;
      if (!line[i].empty()) text.append(std::exchange(owed, 0), ' ').append(line[i]);
      owed += (column.numeric ? 0 : padding) + 2;
    }
    return write_out(text + '\n');
  }

  std::vector<Column> columns_;
  Line heading_;
  std::vector<Line> page_;
  std::size_t page_bytes_ = 0;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Printer> table_printer(const std::vector<std::string>& columns) {
  return std::make_unique<TablePrinter>(columns);
}

}  // namespace varve::cli
