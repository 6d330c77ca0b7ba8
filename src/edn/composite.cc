#include "edn/composite.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "edn/syntax.h"

namespace varve::edn {
namespace {

enum Tag : std::uint8_t {
  kNil = 0x00,
  kBoolean = 0x10,
  kLong = 0x20,
  kDouble = 0x30,
  kKeyword = 0x61,
  kString = 0x71,
  kList = 0xa0,
  kVector = 0xa1,
  kMap = 0xa2,
  kSet = 0xa3,
  kTagged = 0xa4,
  kSymbol = 0xa5,
};

// By Kind.
constexpr std::array<Tag, 12> kTags = {kNil,    kBoolean, kLong,   kDouble, kString, kKeyword,
                                       kSymbol, kList,    kVector, kMap,    kSet,    kTagged};

constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;

// References may stand for this many times the input, plus an allowance. A reference and its tag
// take two bytes, so the encoder stays within the bound by spelling out every longer text.
constexpr std::size_t kMaxExpansion = 64;
constexpr std::size_t kExpansionAllowance = 4 * kMiB;
constexpr std::size_t kLongestShared = 2 * kMaxExpansion;

constexpr std::string_view kTruncated = "it ends too early";

}  // namespace

void Encoder::form(const Form& form) {
  const Tag tag = kTags[std::to_underlying(form.kind())];
  put_byte(bytes_, tag);
  switch (tag) {
    case kNil:
      return;
    case kBoolean:
      return put_byte(bytes_, form.as_boolean() ? 1 : 0);
    case kLong:
      return put_signed(bytes_, form.as_long());
    case kDouble: {
      const auto bits = std::bit_cast<std::uint64_t>(form.as_double());
      return put_big_endian(bytes_, (bits & kSignBit) == 0 ? bits | kSignBit : ~bits);
    }
    case kString:
    case kKeyword:
    case kSymbol:
    case kTagged:
      text(form.text());
      break;
    case kList:
    case kVector:
    case kMap:
    case kSet:
      put_varint(bytes_, form.items().size() / (tag == kMap ? 2 : 1));
      break;
  }
  for (const Form& item : form.items()) this->form(item);
}

void Encoder::text(std::string_view text) {
  if (text.size() > kLongestShared) return define(text);
  if (2 * slots_ >= table_.size()) grow();
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
  const std::size_t mask = table_.size() - 1;
  std::size_t at = hash & mask;
  for (; table_[at].slot != 0; at = (at + 1) & mask) {
    const Known& known = table_[at];
    if (known.hash == hash && std::string_view(bytes_).substr(known.offset, known.size) == text) {
      return put_varint(bytes_, known.slot);
    }
  }
  define(text);
  table_[at] = {bytes_.size() - text.size(), static_cast<std::uint32_t>(text.size()), hash, slots_};
}

void Encoder::define(std::string_view text) {
  put_byte(bytes_, 0);
  put_sized(bytes_, text);
  ++slots_;
}

void Encoder::grow() {
  std::vector<Known> larger(std::max<std::size_t>(16, std::bit_ceil(4 * slots_)));
  const std::size_t mask = larger.size() - 1;
  for (const Known& known : table_) {
    if (known.slot == 0) continue;
    std::size_t at = known.hash & mask;
    while (larger[at].slot != 0) at = (at + 1) & mask;
    larger[at] = known;
  }
  table_ = std::move(larger);
}

Decoder::Decoder(std::string_view bytes, std::size_t max_nesting)
    : in_(bytes),
      size_(bytes.size()),
      max_nesting_(max_nesting),
      items_left_(bytes.size()),
      repeated_left_(kMaxExpansion * bytes.size() + kExpansionAllowance) {}

Result<std::string_view> Decoder::text() {
  const std::uint64_t slot = in_.varint();
  if (slot == 0) {
    const std::string_view text = in_.sized();
    if (!in_.ok()) return malformed(kTruncated);
    if (!is_utf8(text)) return malformed("a text is not valid UTF-8");
    if (texts_.empty()) texts_.reserve(16);
    return texts_.emplace_back(text);
  }
  if (slot > texts_.size()) return malformed(fmt::format("text {} was never defined", slot));
  const std::string_view text = texts_[slot - 1];
  if (text.size() > repeated_left_) {
    return fail(Code::kLimit,
                fmt::format("repeated texts expand to over {} times the message", kMaxExpansion),
                place(), "repeat long texts less often in one message");
  }
  repeated_left_ -= text.size();
  return text;
}

Status Decoder::finish() const {
  if (in_.finished()) return {};
  return malformed(in_.ok() ? "bytes follow its end" : kTruncated);
}

Result<Form> Decoder::form(std::size_t depth) {
  const std::uint8_t tag = in_.byte();
  switch (tag) {
    case kNil:
      return scalar({});
    case kBoolean:
      return scalar(Form::boolean(in_.byte() != 0));
    case kLong:
      return scalar(Form::integer(in_.signed_varint()));
    case kDouble: {
      const auto bits = in_.big_endian<std::uint64_t>();
      return scalar(
          Form::real(std::bit_cast<double>((bits & kSignBit) != 0 ? bits ^ kSignBit : ~bits)));
    }
    case kString:
      return named(Form::string);
    case kKeyword:
      return named(Form::keyword);
    case kSymbol:
      return named(Form::symbol);
    case kList:
      return collection(Form::list, 1, depth);
    case kVector:
      return collection(Form::vector, 1, depth);
    case kMap:
      return collection(Form::map, 2, depth);
    case kSet:
      return collection(Form::set, 1, depth);
    case kTagged:
      return tagged(depth);
    default:
      return malformed(fmt::format("no form has the tag {:#04x}", tag));
  }
}

Result<Form> Decoder::scalar(Form form) const {
  if (!in_.ok()) return malformed(kTruncated);
  return form;
}

Result<Form> Decoder::named(Form (*make)(std::string)) {
  VARVE_ASSIGN(const std::string_view name, text());
  return make(std::string(name));
}

Result<Form> Decoder::collection(Form (*make)(std::vector<Form>), std::size_t entry_size,
                                 std::size_t depth) {
  if (depth >= max_nesting_) return too_deep(max_nesting_, place());
  // Nested collections could each claim the whole rest of the input, so they share one budget.
  const std::size_t count = in_.count() * entry_size;
  if (!in_.ok() || count > items_left_) return malformed(kTruncated);
  items_left_ -= count;
  std::vector<Form> items;
  items.reserve(count);
  while (items.size() < count) {
    VARVE_ASSIGN(Form item, form(depth + 1));
    items.push_back(std::move(item));
  }
  Form made = make(std::move(items));
  VARVE_TRY(check_distinct(made));
  return made;
}

Result<Form> Decoder::tagged(std::size_t depth) {
  if (depth >= max_nesting_) return too_deep(max_nesting_, place());
  VARVE_ASSIGN(const std::string_view tag, text());
  if (!is_tag_name(tag)) return malformed("a tag's name is not a symbol");
  VARVE_ASSIGN(Form inner, form(depth + 1));
  return Form::tagged(std::string(tag), std::move(inner));
}

std::string Decoder::place() const { return fmt::format("byte {}", size_ - in_.rest().size()); }

std::unexpected<Error> Decoder::malformed(std::string_view cause) const {
  return fail(Code::kInvalid, fmt::format("an encoded form is malformed: {}", cause), place());
}

Result<Form> decode(std::string_view bytes, std::size_t max_nesting) {
  Decoder decoder(bytes, max_nesting);
  VARVE_ASSIGN(Form form, decoder.form());
  VARVE_TRY(decoder.finish());
  return form;
}

std::string encode(const Form& form) {
  Encoder encoder;
  encoder.form(form);
  return std::move(encoder.bytes());
}

}  // namespace varve::edn
