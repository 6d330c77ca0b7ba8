#include "transfer/files/csv_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "transfer/files/dates.h"
#include "transfer/files/numbers.h"

namespace varve::transfer::files {
namespace {

constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kMostTitleRows = 50;
constexpr std::string_view kDelimiters = ",;\t|";

struct SampleRow {
  std::uint64_t line = 0;
  std::vector<std::string> cells;
  std::size_t filled = 0;
  bool all_quoted = true;
  bool after_blank = false;

  [[nodiscard]] bool is_comment() const { return cells[0].starts_with('#'); }
};

using SampleRows = std::span<const SampleRow>;

// The first rows that are not blank, as one delimiter splits them.
struct Sample {
  char delimiter = ',';
  std::vector<SampleRow> rows;
  Status ending;
  std::size_t width = 0;     // the commonest number of fields, over 1 if any row has that
  std::size_t agreeing = 0;  // how many rows have it
};

SampleRow sample_row(CsvReader& reader, const CsvRecord& record) {
  SampleRow row{.line = record.line};
  for (std::size_t field = 0; field < std::min<std::size_t>(record.fields, kMaxFields + 1);
       ++field) {
    const Cell cell = reader.cell(record, field);
    row.cells.emplace_back(unpadded(cell.text));
    row.filled += row.cells.back().empty() ? 0 : 1;
    row.all_quoted = row.all_quoted && cell.kind != Cell::Kind::kBare;
  }
  return row;
}

Status read_sample(CsvReader& reader, std::vector<SampleRow>& rows) {
  bool after_blank = false;
  for (std::size_t batches = 0; batches < 4 || rows.empty(); ++batches) {
    VARVE_ASSIGN(const auto records, reader.next());
    if (records.empty()) break;
    for (const CsvRecord& record : records) {
      SampleRow row = sample_row(reader, record);
      row.after_blank = std::exchange(after_blank, row.filled == 0);
      if (row.filled > 0) rows.push_back(std::move(row));
      if (rows.size() == kSampleRows) return {};
    }
  }
  return {};
}

Sample take_sample(TextFile& file, char delimiter, std::uint64_t first_line) {
  Sample sample{.delimiter = delimiter};
  CsvReader reader(file, {.delimiter = delimiter, .quotes_matter = true}, first_line);
  sample.ending = read_sample(reader, sample.rows);
  std::map<std::size_t, std::size_t> counts;
  for (const SampleRow& row : sample.rows) ++counts[row.cells.size()];
  for (const auto& [width, count] : counts) {
    if (sample.width > 1 && count < sample.agreeing) continue;
    sample.width = width;
    sample.agreeing = count;
  }
  return sample;
}

bool is_number(std::string_view text) {
  Number number;
  return (number.read(text, '.') || number.read(text, ',')) &&
         (number.traits & Number::kInfinite) == 0;
}

// A number, a date or a truth value, which a heading seldom is.
bool is_datum(std::string_view text) {
  return is_number(text) || read_date(text, DateOrder::kDmy) || read_date(text, DateOrder::kMdy) ||
         equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false");
}

bool holds_data(SampleRows rows, std::size_t field) {
  std::ptrdiff_t balance = 0;
  for (const SampleRow& row : rows) {
    if (field >= row.cells.size() || row.cells[field].empty() || is_null_word(row.cells[field]))
      continue;
    balance += is_datum(row.cells[field]) ? 1 : -1;
  }
  return balance > 0;
}

// Whether the first row has a word above a column of data.
bool stands_out(SampleRows rows) {
  for (std::size_t field = 0; field < rows[0].cells.size(); ++field) {
    const std::string& cell = rows[0].cells[field];
    if (!cell.empty() && !is_datum(cell) && !is_null_word(cell) &&
        holds_data(rows.subspan(1), field))
      return true;
  }
  return false;
}

// Data can be headings too: years, the numbers 0, 1, 2, ..., or days above columns of numbers.
bool looks_like_data(SampleRows rows) {
  if (rows.size() == 1) return std::ranges::all_of(rows[0].cells, is_datum);
  if (stands_out(rows)) return false;
  std::vector<std::int64_t> counted;
  for (std::size_t field = 0; field < rows[0].cells.size(); ++field) {
    const std::string& cell = rows[0].cells[field];
    if (!is_datum(cell) || !holds_data(rows.subspan(1), field)) continue;
    if (PlainNumber number; number.read(cell, '\0')) {
      counted.push_back(number.unscaled);
    } else if (field >= rows[1].cells.size() ||
               is_number(cell) == is_number(rows[1].cells[field])) {
      return true;
    }
  }
  const bool years =
      std::ranges::all_of(counted, [](std::int64_t n) { return n >= 1800 && n <= 2200; });
  const bool ordinals = counted.size() > 1 && counted[0] == 0 &&
                        std::ranges::adjacent_find(
                            counted, [](auto a, auto b) { return b != a + 1; }) == counted.end();
  return !years && !ordinals;
}

// The place of the header: the first row that spans the table, if those before it are a title.
std::size_t find_header(const Sample& sample) {
  const SampleRows rows = sample.rows;
  std::size_t fullest = 0;
  for (const SampleRow& row : rows) {
    if (row.cells.size() == sample.width) fullest = std::max(fullest, row.filled);
  }
  const auto spans_table = [&](const SampleRow& row) {
    if (row.is_comment() && row.cells.size() != sample.width) return false;
    // An index column often has no heading.
    return row.cells.size() >= fullest &&
           (2 * row.filled > fullest || (fullest == 2 && row.cells[0].empty()));
  };
  const auto at = static_cast<std::size_t>(std::ranges::find_if(rows, spans_table) - rows.begin());
  if (at == 0 || at >= std::min(rows.size(), kMostTitleRows)) return 0;
  const SampleRow& header = rows[at];
  if (is_datum(header.cells[0])) return 0;
  if (header.after_blank || stands_out(rows.subspan(at))) return at;
  const auto is_title = [&](const SampleRow& row) {
    return row.is_comment() || (row.filled == 1 && (row.cells.size() > 1 || sample.width > 2));
  };
  return std::ranges::all_of(rows.first(at), is_title) && !looks_like_data(rows.subspan(at)) ? at
                                                                                             : 0;
}

// The place of the header under these settings.
std::size_t header_of(const Sample& sample, const Settings& settings) {
  return settings.header_line ? 0 : find_header(sample);
}

// A delimiter must split the header. The best leaves no row ragged; then it splits the most rows
// alike; then into the most fields.
std::tuple<bool, std::size_t, std::size_t> merit(const Sample& sample, const Settings& settings) {
  const SampleRows table = SampleRows(sample.rows).subspan(header_of(sample, settings));
  if (table.empty() || table[0].cells.size() < 2) return {};
  const auto fits = [&](const SampleRow& row) { return row.cells.size() == sample.width; };
  const bool even = table.size() > 1 && sample.ending && std::ranges::all_of(table, fits);
  return {even, sample.agreeing, sample.width};
}

std::string delimiter_name(char delimiter) {
  return delimiter == '\t' ? "tab" : fmt::format("'{}'", delimiter);
}

Result<Sample> choose_delimiter(TextFile& file, const Settings& settings,
                                std::uint64_t first_line) {
  std::vector<Sample> samples;
  for (const char delimiter : kDelimiters) {
    const Status& ending = samples.emplace_back(take_sample(file, delimiter, first_line)).ending;
    if (!ending && ending.error().code != Code::kInvalid && ending.error().code != Code::kLimit)
      return std::unexpected(ending.error());
  }
  std::ranges::stable_sort(samples, std::greater{},
                           [&](const Sample& sample) { return merit(sample, settings); });
  Sample& best = samples[0];
  if (std::get<1>(merit(best, settings)) == 0) {
    // One column, whose commas may be decimal marks.
    Sample& whole = samples[1];
    const auto numeric = [](const SampleRow& row) {
      return row.cells.size() == 1 && is_number(row.cells[0]);
    };
    return std::move(
        best.width > 1 && std::ranges::all_of(whole.rows | std::views::drop(1), numeric) ? whole
                                                                                         : best);
  }
  if (merit(best, settings) != merit(samples[1], settings)) return std::move(best);
  return fail(Code::kInvalid,
              fmt::format("its fields could be separated by {} or by {}",
                          delimiter_name(best.delimiter), delimiter_name(samples[1].delimiter)),
              file.place(best.rows[0].line), "say which with --delimiter");
}

// Excel takes a first line of "sep=;" as naming the delimiter.
Result<std::optional<char>> announced_delimiter(TextFile& file) {
  TextStream stream(file);
  VARVE_TRY(stream.fill());
  std::string_view line = stream.window().substr(0, stream.window().find_first_of("\r\n"));
  if (line.starts_with('"') && line.ends_with('"')) line = line.substr(1, line.size() - 2);
  if (line.size() != 5 || !line.starts_with("sep=") || line[4] == '"') return std::nullopt;
  return line[4];
}

// As in ",,kg,%": nothing in the first column, and only words above columns of data.
bool is_units_row(SampleRows rows) {
  if (rows.size() < 2 || !rows[0].cells[0].empty() || rows[1].cells[0].empty()) return false;
  for (std::size_t field = 0; field < rows[0].cells.size(); ++field) {
    const std::string& cell = rows[0].cells[field];
    if (!cell.empty() &&
        (is_datum(cell) || is_null_word(cell) || !holds_data(rows.subspan(1), field)))
      return false;
  }
  return true;
}

// Delimiters at the ends of lines add fields that are empty, to the header or to all rows.
void fit_width(CsvLayout& layout, SampleRows body) {
  layout.fields = layout.headings.size();
  if (body.empty()) return;
  const std::size_t fields = body[0].cells.size();
  const auto blank_from = [](const std::vector<std::string>& cells, std::size_t from) {
    return std::ranges::all_of(cells | std::views::drop(from), &std::string::empty);
  };
  const auto alike = [&](const SampleRow& row) {
    return row.cells.size() == fields && blank_from(row.cells, layout.fields);
  };
  if (!blank_from(layout.headings, fields) ||
      2 * std::ranges::count_if(body, alike) <= std::ssize(body))
    return;
  layout.headings.resize(std::min(fields, layout.fields));
  layout.fields = fields;
}

Result<CsvLayout> lay_out(TextFile& file, const Settings& settings, const Sample& sample) {
  const std::size_t at = header_of(sample, settings);
  const SampleRow& first = sample.rows[at];
  CsvLayout layout{.dialect = {sample.delimiter, !first.all_quoted},
                   .headings = first.cells,
                   .data_line = first.line};
  if (first.cells.size() > kMaxFields) {
    return fail(Code::kLimit, fmt::format("it has over {} columns", kMaxFields),
                file.place(first.line));
  }
  SampleRows body = SampleRows(sample.rows).subspan(at);
  if (settings.header_line == 0) {
    layout.headings.assign(first.cells.size(), "");
  } else if (!settings.header_line && looks_like_data(body)) {
    return fail(
        Code::kInvalid, "this row looks like data, not like the names of columns",
        file.place(first.line),
        fmt::format("give --header none if it is data, or --header {} if it is not", first.line));
  } else {
    layout.header_line = first.line;
    layout.data_line = first.line + 1;
    body = body.subspan(1);
  }
  if (at > 0) {
    file.notes.push_back(fmt::format(
        "line {} names the columns, and what is above it is left out (--header names another line)",
        first.line));
  }
  if (!settings.header_line && is_units_row(body)) {
    file.notes.push_back(fmt::format("line {} is left out as a row of units (--header {} keeps it)",
                                     body[0].line, first.line));
    layout.data_line = body[1].line;
    body = body.subspan(1);
  }
  fit_width(layout, body);
  return layout;
}

}  // namespace

Result<CsvLayout> find_layout(TextFile& file, const Settings& settings) {
  VARVE_ASSIGN(const std::optional<char> announced, announced_delimiter(file));
  const std::uint64_t first_line =
      std::max<std::uint64_t>(settings.header_line.value_or(0), announced ? 2 : 1);
  const std::optional<char> known = settings.delimiter ? settings.delimiter : announced;
  VARVE_ASSIGN(const Sample sample, known ? take_sample(file, *known, first_line)
                                          : choose_delimiter(file, settings, first_line));
  if (sample.rows.empty()) {
    VARVE_TRY(sample.ending);
    return fail(
        Code::kInvalid,
        first_line > 1 ? fmt::format("it has nothing from line {} on", first_line) : "it is empty",
        file.input->name(), "a table needs at least a line that names its columns");
  }
  if (!settings.delimiter && sample.delimiter != ',' && sample.width > 1) {
    file.notes.push_back(
        fmt::format("fields are separated by {}", delimiter_name(sample.delimiter)));
  }
  return lay_out(file, settings, sample);
}

}  // namespace varve::transfer::files
