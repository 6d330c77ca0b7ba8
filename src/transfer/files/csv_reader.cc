#include "transfer/files/csv_reader.h"

#include <fmt/core.h>

#include <bit>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace varve::transfer::files {

// The places of a text's delimiters, quotes and line ends, found 64 bytes at a time.
class CsvReader::Marks {
 public:
  Marks(std::string_view text, char delimiter)
      : text_(text), delimiter_(delimiter), bits_(find()) {}

  // The text's size once there are no more.
  [[gnu::always_inline]] std::size_t next() {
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

  [[nodiscard, gnu::always_inline]] std::uint64_t find() const {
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

Status CsvReader::split() {
  const std::string_view text = text_ = stream_.window();
  const char delimiter = dialect_.delimiter;
  records_.clear();
  starts_.assign(1, 0);
  CsvRecord record{.line = stream_.line()};
  std::uint64_t line = record.line;
  const auto end_record = [&](std::size_t end, std::size_t next) {
    record.fields = static_cast<std::uint32_t>(starts_.size()) - record.first;
    records_.push_back(record);
    starts_.push_back(static_cast<std::uint32_t>(end + 1));
    record = {.line = ++line, .first = static_cast<std::uint32_t>(starts_.size())};
    starts_.push_back(static_cast<std::uint32_t>(next));
  };
  Marks marks(text, delimiter);
  Quote quote = Quote::kClosed;
  for (std::size_t at = marks.next(); at < text.size(); at = marks.next()) {
    if (text[at] == delimiter) [[likely]] {
      starts_.push_back(static_cast<std::uint32_t>(at + 1));
    } else if (text[at] == '"') {
      if (!unpadded(text.substr(starts_.back(), at - starts_.back())).empty()) continue;
      const std::uint64_t opened_on = line;
      if ((quote = pass_quoted(marks, line)) == Quote::kClosed) continue;
      if (!records_.empty() || (quote == Quote::kOpen && !stream_.ended())) break;
      return misquoted(quote, opened_on, starts_.size());
    } else if (text[at] == '\n') {
      end_record(at, at + 1);
    } else if (at + 1 < text.size() || stream_.ended()) {
      end_record(at, (text.substr(at + 1).starts_with('\n') ? marks.next() : at) + 1);
    }
  }
  if (stream_.ended() && quote == Quote::kClosed && starts_[record.first] < text.size())
    end_record(text.size(), text.size());
  stream_.consume(starts_[record.first], record.line - stream_.line());
  return {};
}

[[gnu::always_inline]] inline CsvReader::Quote CsvReader::pass_quoted(Marks& marks,
                                                                      std::uint64_t& line) const {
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

std::unexpected<Error> CsvReader::misquoted(Quote quote, std::uint64_t line,
                                            std::size_t column) const {
  return fail(Code::kInvalid,
              quote == Quote::kOpen ? "the quote that opens this cell is never closed"
                                    : "this quoted cell goes on after its closing quote",
              fmt::format("{}, column {}", file_.place(line), column),
              "end the cell with a quote, and write each quote within it twice");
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
