#include "transfer/files/csv_reader.h"

#include <fmt/core.h>

#include <bit>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace varve::transfer::files {

namespace {

// Fills a vector from its front. Unlike push_back, it keeps its place in a register.
class StartList {
 public:
  explicit StartList(std::vector<std::uint32_t>& starts) : starts_(starts), room_(starts) {}

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(size_); }

  void add(std::size_t start) {
    if (size_ == room_.size()) [[unlikely]]
      room_ = grown(starts_);
    room_[size_++] = static_cast<std::uint32_t>(start);
  }

 private:
  [[gnu::noinline]] static std::span<std::uint32_t> grown(std::vector<std::uint32_t>& starts) {
    starts.resize(2 * starts.size() + kKiB);
    return starts;
  }

  std::vector<std::uint32_t>& starts_;
  std::span<std::uint32_t> room_;
  std::size_t size_ = 0;
};

}  // namespace

// The places of a text's delimiters, quotes and line ends, found 64 bytes at a time.
class CsvReader::Marks {
 public:
  Marks(std::string_view text, char delimiter)
      : text_(text), delimiter_(delimiter), bits_(find()) {}

  // The text's size once there are no more.
  std::size_t next() {
    while (bits_ == 0) {
      if (base_ + kWidth >= text_.size()) return text_.size();
      base_ += kWidth;
      bits_ = find();
    }
    const std::size_t at = base_ + static_cast<std::size_t>(std::countr_zero(bits_));
    bits_ &= bits_ - 1;
    return at;
  }

 private:
  static constexpr std::size_t kWidth = 64;

  [[nodiscard]] std::uint64_t find() const {
    std::uint64_t bits = 0;
#ifdef __SSE2__
    if (base_ + kWidth <= text_.size()) [[likely]] {
#pragma GCC unroll 4
      for (std::size_t at = 0; at < kWidth; at += sizeof(__m128i)) {
        const __m128i bytes =
            _mm_loadu_si128(reinterpret_cast<const __m128i*>(text_.data() + base_ + at));
        const auto is = [&](char c) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)); };
        const int found = _mm_movemask_epi8(is(delimiter_) | is('"') | is('\n') | is('\r'));
        bits |= static_cast<std::uint64_t>(found) << at;
      }
      return bits;
    }
#endif
    for (std::size_t at = 0; at < kWidth && base_ + at < text_.size(); ++at) {
      const char c = text_[base_ + at];
      bits |= static_cast<std::uint64_t>(c == delimiter_ || c == '"' || c == '\n' || c == '\r')
              << at;
    }
    return bits;
  }

  std::string_view text_;
  char delimiter_;
  std::size_t base_ = 0;
  std::uint64_t bits_;
};

Result<std::span<const CsvRecord>> CsvReader::next() {
  VARVE_TRY(pass_over_lines());
  unescaped_.clear();
  while (true) {
    VARVE_TRY(split());
    if (!records_.empty() || stream_.ended()) return records_;
    VARVE_TRY(stream_.fill());
  }
}

Status CsvReader::pass_over_lines() {
  while (stream_.line() < first_line_) {
    const std::string_view text = stream_.window();
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (end + 1 >= text.size() && !stream_.ended()) {
      VARVE_TRY(stream_.fill());
    } else if (text.empty()) {
      break;
    } else {
      stream_.consume(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)), 1);
    }
  }
  return {};
}

[[gnu::flatten]] Status CsvReader::split() {
  const std::string_view text = text_ = stream_.window();
  const char delimiter = dialect_.delimiter;
  records_.clear();
  StartList starts(starts_);
  starts.add(0);
  std::uint32_t first = 0;
  std::uint64_t first_line = stream_.line();
  std::uint64_t line = first_line;
  const auto end_record = [&](std::size_t end, std::size_t next) {
    records_.emplace_back() = {.line = first_line, .first = first, .fields = starts.size() - first};
    starts.add(end + 1);
    first = starts.size();
    first_line = ++line;
    starts.add(next);
  };
  Marks marks(text, delimiter);
  Quote quote = Quote::kClosed;
  for (std::size_t at = marks.next(); at < text.size(); at = marks.next()) {
    if (text[at] == delimiter) [[likely]] {
      starts.add(at + 1);
    } else if (text[at] == '"') {
      const std::size_t start = starts_[starts.size() - 1];
      if (!unpadded(text.substr(start, at - start)).empty()) continue;
      const std::uint64_t opened_on = line;
      if ((quote = pass_quoted(marks, line)) == Quote::kClosed) continue;
      if (!records_.empty() || (quote == Quote::kOpen && !stream_.ended())) break;
      return misquoted(quote, opened_on, starts.size());
    } else if (text[at] == '\n') {
      end_record(at, at + 1);
    } else if (at + 1 < text.size() || stream_.ended()) {
      end_record(at, (text.substr(at + 1).starts_with('\n') ? marks.next() : at) + 1);
    }
  }
  if (stream_.ended() && quote == Quote::kClosed && starts_[first] < text.size())
    end_record(text.size(), text.size());
  stream_.consume(starts_[first], first_line - stream_.line());
  return {};
}

CsvReader::Quote CsvReader::pass_quoted(Marks& marks, std::uint64_t& line) const {
  const char delimiter = dialect_.delimiter;
  bool one_field = true;  // even if it is not taken as quoted
  for (std::size_t at = marks.next(); at < text_.size(); at = marks.next()) {
    std::string_view after = text_.substr(at + 1);
    if (text_[at] != '"') {
      one_field = false;
      if (text_[at] == '\n' || (text_[at] == '\r' && !after.starts_with('\n'))) ++line;
    } else if (after.starts_with('"')) {
      marks.next();
    } else {
      while (!after.empty() && after[0] != delimiter && is_padding(after[0]))
        after.remove_prefix(1);
      const bool ends =
          after.empty() || after[0] == delimiter || after[0] == '\n' || after[0] == '\r';
      // Tab-separated files often do not quote, so a field of theirs may be: "Weird Al" Yankovic
      return ends || (delimiter == '\t' && one_field) ? Quote::kClosed : Quote::kStray;
    }
  }
  return Quote::kOpen;
}

[[gnu::noinline]] std::unexpected<Error> CsvReader::misquoted(Quote quote, std::uint64_t line,
                                                              std::size_t column) const {
  return fail(Code::kInvalid,
              quote == Quote::kOpen ? "the quote that opens this cell is never closed"
                                    : "this quoted cell goes on after its closing quote",
              fmt::format("{}, column {}", file_.place(line), column),
              "end the cell with a quote, and write each quote within it twice");
}

Cell CsvReader::cell(const CsvRecord& record, std::size_t field) {
  const std::uint32_t* start = starts_.data() + record.first + field;
  const std::string_view text = unpadded({text_.data() + start[0], start[1] - start[0] - 1});
  if (text.empty()) return {};
  return text.front() == '"' ? unquoted(text) : Cell{text, Cell::Kind::kBare};
}

void CsvReader::cells(std::span<const CsvRecord> records, std::size_t field, std::span<Cell> out) {
  const std::uint32_t* starts = starts_.data() + field;
  const char* window = text_.data();
  const auto is_plain = [](char c) { return static_cast<unsigned char>(c) > '"'; };
  for (std::size_t row = 0; row < records.size(); ++row) {
    const std::uint32_t* start = starts + records[row].first;
    const std::string_view text(window + start[0], start[1] - start[0] - 1);
    if (!text.empty() && is_plain(text.front()) && is_plain(text.back())) [[likely]] {
      out[row].text = text;
      out[row].kind = Cell::Kind::kBare;
    } else {
      out[row] = cell(records[row], field);
    }
  }
}

Cell CsvReader::unquoted(std::string_view text) {
  std::string_view inner = text.substr(1);
  std::size_t quote = inner.find('"');
  if (quote + 1 == inner.size()) {
    inner.remove_suffix(1);
  } else {
    std::string& plain = unescaped_.emplace_back();
    for (; quote + 1 != inner.size(); quote = inner.find('"')) {
      if (quote == std::string_view::npos || inner[quote + 1] != '"')
        return {text, Cell::Kind::kBare};
      plain.append(inner.substr(0, quote + 1));
      inner.remove_prefix(quote + 2);
    }
    inner = plain.append(inner.substr(0, quote));
  }
  if (dialect_.quotes_matter) return {inner, Cell::Kind::kQuoted};
  return inner.empty() ? Cell{} : Cell{inner, Cell::Kind::kBare};
}

Cell CsvReader::first_filled(const CsvRecord& record) {
  for (std::size_t field = 0; field < record.fields; ++field) {
    if (const Cell found = cell(record, field); !found.absent()) return found;
  }
  return {};
}

}  // namespace varve::transfer::files
