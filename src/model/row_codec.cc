#include "model/row_codec.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/byte_writer.h"
#include "edn/syntax.h"
#include "model/decimal.h"
#include "model/tuple.h"

namespace varve {
namespace {

constexpr std::uint8_t kRowsVersion = 1;
constexpr std::uint8_t kTypeOfEachCell = 0;  // in place of the type that all cells share
constexpr std::size_t kMaxFields = 65'536;

// A word is told as its distance from the one before it, which suits ids, dates and keys.
void put_cells(std::string& out, const Column& cells) {
  put_varint(out, cells.size());
  const bool shared = cells.uniform() && cells.size() > 0 && cells.type(0) != ValueType::kNil;
  put_byte(out, shared ? raw(cells.type(0)) : kTypeOfEachCell);
  for (std::size_t row = 0; !shared && row < cells.size(); ++row) {
    put_byte(out, raw(cells.type(row)));
  }
  std::size_t room = ByteWriter::kLongestVarint * cells.size();
  for (std::size_t row = 0; cells.text_bytes() > 0 && row < cells.size(); ++row) {
    room += cells[row].text_size();
  }
  ByteWriter::append(out, room, [&cells](ByteWriter& writer) {
    std::uint64_t last = 0;
    for (std::size_t row = 0; row < cells.size(); ++row) {
      const ValueView cell = cells[row];
      if (is_text(cell.type())) {
        writer.sized(cell.text());
      } else if (cell.type() == ValueType::kDouble) {
        const auto bits = std::byteswap(std::bit_cast<std::uint64_t>(cell.as_double()));
        writer.bytes({reinterpret_cast<const char*>(&bits), sizeof bits});
      } else if (!cell.is_nil()) {
        const auto word = static_cast<std::uint64_t>(cell.word());
        writer.signed_varint(static_cast<std::int64_t>(word - std::exchange(last, word)));
      }
    }
  });
}

bool is_well_formed(ValueView value) {
  switch (value.type()) {
    case ValueType::kBoolean:
      return value.word() == 0 || value.word() == 1;
    case ValueType::kDouble:
      return value == ValueView::real(value.as_double());
    case ValueType::kRef:
      return value.word() >= 0;
    case ValueType::kUuid:
      return value.text().size() == edn::kUuidBytes;
    case ValueType::kKeyword:
    case ValueType::kString:
      return edn::is_utf8(value.text());
    case ValueType::kBigint:
    case ValueType::kBigdec:
      return Decimal::is_canonical(value);
    case ValueType::kTuple:
      return is_tuple_of(value, is_well_formed, kDeepestNesting);
    default:
      return true;
  }
}

std::unexpected<Error> malformed_rows(std::string_view why, std::string place = {}) {
  return fail(Code::kInvalid, fmt::format("the rows are malformed: {}", why), std::move(place));
}

// Any NaN becomes the one that we store.
ValueView read_cell(ByteReader& in, ValueType type, std::uint64_t& last) {
  if (is_text(type)) return {type, in.sized()};
  if (type == ValueType::kNil) return {};
  if (type == ValueType::kDouble) {
    return ValueView::real(std::bit_cast<double>(in.big_endian<std::uint64_t>()));
  }
  last += static_cast<std::uint64_t>(in.signed_varint());
  return {type, static_cast<std::int64_t>(last)};
}

// The usual column, of one type and with nothing wrong. Nothing for any other, and `in` stays.
std::optional<Column> read_plain_cells(ByteReader& in, ValueType type, std::size_t count) {
  if (type == ValueType::kNil || type >= ValueType::kTop) return std::nullopt;
  ByteReader ahead = in;
  std::vector<std::int64_t> words(count);
  std::string heap;
  bool sound = true;
  if (is_text(type)) {
    const std::string_view start = ahead.rest();
    for (std::int64_t& word : words) {
      const std::string_view text = ahead.sized();
      if (!ahead.ok() || !is_well_formed({type, text})) return std::nullopt;
      word = Column::text_word(static_cast<std::size_t>(text.data() - start.data()), text.size());
    }
    heap = start.substr(0, start.size() - ahead.rest().size());
  } else {
    std::uint64_t last = 0;
    for (std::int64_t& word : words) word = read_cell(ahead, type, last).word();
    sound = type == ValueType::kLong || type == ValueType::kInstant ||
            std::ranges::all_of(words,
                                [type](std::int64_t word) { return is_well_formed({type, word}); });
  }
  if (!sound || !ahead.ok()) return std::nullopt;
  in = ahead;
  Column cells(type, {}, std::move(words), std::move(heap));
  if (!is_text(type)) return cells;
  Column compact;  // without the sizes between its texts
  compact.append(cells, 0, count);
  return compact;
}

Status read_cells(ByteReader& in, RowBatch::Field& field) {
  const std::size_t count = in.count();
  const std::uint8_t shared = in.byte();
  if (std::optional<Column> plain = read_plain_cells(in, ValueType{shared}, count)) {
    field.cells = *std::move(plain);
    return {};
  }
  const std::string_view types = in.bytes(shared == kTypeOfEachCell ? count : 0);
  field.cells.reserve(count);
  std::uint64_t last = 0;
  for (std::size_t row = 0; row < count && in.ok(); ++row) {
    const auto place = [&] { return fmt::format(":{}, row {}", field.attribute, row + 1); };
    const ValueType type{types.empty() ? shared : static_cast<std::uint8_t>(types[row])};
    if (type >= ValueType::kTop) return malformed_rows("a cell has an unknown type", place());
    const ValueView cell = read_cell(in, type, last);
    if (in.ok() && !is_well_formed(cell)) {
      return malformed_rows(fmt::format("a cell is not a valid {}", type_name(type)), place());
    }
    field.cells.push_back(cell);
  }
  return {};
}

}  // namespace

std::string encode_rows(const RowBatch& rows) {
  std::size_t estimate = 0;
  for (const RowBatch::Field& field : rows.fields) {
    estimate += ByteWriter::kLongestVarint * field.cells.size() + field.cells.text_bytes();
  }
  std::string out;
  out.reserve(estimate);
  put_byte(out, kRowsVersion);
  put_byte(out, rows.deletes ? 1 : 0);
  put_varint(out, rows.fields.size());
  for (const RowBatch::Field& field : rows.fields) {
    put_sized(out, field.attribute);
    put_cells(out, field.cells);
  }
  return out;
}

Result<RowBatch> decode_rows(std::string_view bytes) {
  ByteReader in(bytes);
  const std::uint8_t version = in.byte();
  const std::uint8_t flags = in.byte();
  const std::size_t fields = in.count();
  if (in.ok() && (version != kRowsVersion || flags > 1)) {
    return fail(Code::kUnsupported,
                fmt::format("the rows have format {} and flags {}, which this Varve cannot read",
                            version, flags),
                {}, "use the same version of Varve at both ends");
  }
  if (fields > kMaxFields || bytes.size() > UINT32_MAX) return malformed_rows("they are too large");
  RowBatch rows{.deletes = flags != 0};
  while (rows.fields.size() < fields && in.ok()) {
    RowBatch::Field& field = rows.fields.emplace_back();
    field.attribute = in.sized();
    if (!edn::is_utf8(field.attribute)) return malformed_rows("an attribute's name is not UTF-8");
    VARVE_TRY(read_cells(in, field));
  }
  if (!in.finished()) return malformed_rows("they are cut short, or more follows them");
  const auto fits = [&](const RowBatch::Field& field) { return field.cells.size() == rows.size(); };
  if (!std::ranges::all_of(rows.fields, fits)) return malformed_rows("columns differ in length");
  return rows;
}

}  // namespace varve
