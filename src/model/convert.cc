#include "model/convert.h"

#include <fmt/core.h>

#include <vector>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"
#include "model/decimal.h"
#include "model/tuple.h"

namespace varve {
namespace {

using edn::Form;
using edn::Kind;

std::unexpected<Error> not_a(std::string_view what, const Form& form, std::string remedy = {}) {
  return fail(
      Code::kInvalid,
      fmt::format("{} is not {} {}", edn::excerpt(form), what.starts_with('i') ? "an" : "a", what),
      place_of(form), std::move(remedy));
}

Form tagged_text(std::string tag, std::string text) {
  return Form::tagged(std::move(tag), Form::string(std::move(text)));
}

Result<Value> big_number(const Form& form) {
  Result<Decimal> number = Decimal::parse(form.inner().text());
  if (!number) return fail(Code::kInvalid, number.error().cause, place_of(form));
  if (form.is_tagged("bigdec")) return number->to_bigdec();
  Value whole = number->to_bigint();
  if (Decimal::of(whole) != *number) return not_a("whole number", form);
  return whole;
}

std::optional<Value> tagged_long(std::string_view tag, std::int64_t n) {
  const auto id = static_cast<std::uint64_t>(n);
  if (tag == "inst") return Value(ValueView::instant(n));
  if (tag == "eid" && n >= 0) return Value(ValueView::ref(EntityId{id}));
  if (tag == "tx" && id <= kMaxSequence) return Value(ValueView::ref(tx_entity(id)));
  return std::nullopt;
}

std::optional<Value> tagged_string(std::string_view tag, std::string_view text) {
  if (tag == "inst") {
    if (const auto instant = edn::parse_instant(text)) return Value(ValueView::instant(*instant));
  } else if (tag == "uuid") {
    if (auto bytes = edn::parse_uuid(text)) return Value(ValueType::kUuid, *std::move(bytes));
  } else if (tag == "bytes") {
    if (auto bytes = edn::from_hex(text)) return Value(ValueType::kBytes, *std::move(bytes));
  }
  return std::nullopt;
}

Result<Value> tagged_value(const Form& form) {
  const Form& inner = form.inner();
  std::optional<Value> value;
  if (inner.is(Kind::kLong)) {
    value = tagged_long(form.text(), inner.as_long());
  } else if (inner.is(Kind::kString)) {
    if (form.is_tagged("bigint") || form.is_tagged("bigdec")) return big_number(form);
    value = tagged_string(form.text(), inner.text());
  }
  if (value) return *std::move(value);
  return not_a("value", form,
               "the tags are #inst \"RFC 3339\", #uuid \"hex\", #bytes \"hex\", #eid ID and #tx T");
}

Result<Value> tuple_value(const Form& form) {
  std::vector<Value> items;
  for (const Form& item : form.items()) {
    VARVE_ASSIGN(Value value, to_value(item));
    items.push_back(std::move(value));
  }
  return tuple_of_values(items);
}

std::optional<Value> widen_long(std::int64_t n, ValueType type) {
  switch (type) {
    case ValueType::kRef:
      return tagged_long("eid", n);
    case ValueType::kInstant:
      return Value(ValueView::instant(n));
    case ValueType::kDouble:
      return Value(ValueView::real(static_cast<double>(n)));
    case ValueType::kBigint:
      return Decimal(n).to_bigint();
    case ValueType::kBigdec:
      return Decimal(n).to_bigdec();
    default:
      return std::nullopt;
  }
}

}  // namespace

Form to_form(ValueView value) {
  switch (value.type()) {
    case ValueType::kNil:
    case ValueType::kTop:
      break;
    case ValueType::kBoolean:
      return Form::boolean(value.word() != 0);
    case ValueType::kLong:
    case ValueType::kRef:
      return Form::integer(value.word());
    case ValueType::kDouble:
      return Form::real(value.as_double());
    case ValueType::kInstant:
      return Form::tagged("inst", Form::integer(value.word()));
    case ValueType::kUuid:
      return tagged_text("uuid", edn::to_hex(value.text()));
    case ValueType::kKeyword:
      return Form::keyword(std::string(value.text()));
    case ValueType::kString:
      return Form::string(std::string(value.text()));
    case ValueType::kBytes:
      return tagged_text("bytes", edn::to_hex(value.text()));
    case ValueType::kBigint:
      return tagged_text("bigint", Decimal::of(value).to_string());
    case ValueType::kBigdec:
      return tagged_text("bigdec", Decimal::of(value).to_string());
    case ValueType::kTuple: {
      std::vector<Form> items;
      for (TupleReader reader(value); const auto item = reader.next();) {
        items.push_back(to_form(*item));
      }
      return Form::vector(std::move(items));
    }
  }
  return {};
}

Result<Value> to_value(const Form& form) {
  switch (form.kind()) {
    case Kind::kNil:
      return Value();
    case Kind::kBoolean:
      return Value(ValueView::boolean(form.as_boolean()));
    case Kind::kLong:
      return Value(ValueView::integer(form.as_long()));
    case Kind::kDouble:
      return Value(ValueView::real(form.as_double()));
    case Kind::kString:
      return Value(ValueType::kString, form.text());
    case Kind::kKeyword:
      return Value(ValueType::kKeyword, form.text());
    case Kind::kList:
    case Kind::kVector:
      return tuple_value(form);
    case Kind::kTagged:
      return tagged_value(form);
    case Kind::kSymbol:
    case Kind::kMap:
    case Kind::kSet:
      break;
  }
  return not_a("value", form);
}

Result<Value> to_value(const Form& form, ValueType type) {
  Result<Value> value = to_value(form);
  if (value ? value->type() == type : form.is(Kind::kTagged)) return value;
  if (form.is(Kind::kLong)) {
    if (auto widened = widen_long(form.as_long(), type)) return *std::move(widened);
  }
  if (type != ValueType::kBigdec) return not_a(fmt::format("{} value", type_name(type)), form);
  if (form.is_tagged("bigint")) return Decimal::of(*value).to_bigdec();
  return not_a("bigdec value", form, "write a bigdec like 1.50M");
}

std::string excerpt(ValueView value) { return edn::excerpt(to_form(value)); }

}  // namespace varve
