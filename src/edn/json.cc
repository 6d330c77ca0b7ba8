#include "edn/json.h"

#include <cmath>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::edn {
namespace {

void append_json(std::string& out, const Form& form);

void append_array(std::string& out, std::span<const Form> items) {
  out += '[';
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) out += ',';
    append_json(out, items[i]);
  }
  out += ']';
}

void append_object(std::string& out, std::span<const Form> items) {
  out += '{';
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (i > 0) out += ',';
    const Form& key = items[i];
    if (key.is(Kind::kString) || key.is(Kind::kKeyword)) {
      append_quoted(out, key.text());
    } else {
      append_quoted(out, print(key));
    }
    out += ':';
    append_json(out, items[i + 1]);
  }
  out += '}';
}

void append_tagged(std::string& out, const Form& form) {
  const Form& inner = form.inner();
  if (form.is_tagged("inst") && inner.is(Kind::kLong)) {
    return append_quoted(out, format_instant(inner.as_long()));
  }
  if (const auto uuid = form.is_tagged("uuid") ? parse_uuid(inner.text()) : std::nullopt) {
    return append_quoted(out, format_uuid(*uuid));
  }
  append_json(out, inner);
}

void append_json(std::string& out, const Form& form) {
  switch (form.kind()) {
    case Kind::kNil:
      out += "null";
      return;
    case Kind::kBoolean:
    case Kind::kLong:
      out += print(form);
      return;
    case Kind::kDouble:
      if (std::isfinite(form.as_double())) return append_double(out, form.as_double());
      return append_quoted(out, non_finite_name(form.as_double()));
    case Kind::kString:
    case Kind::kSymbol:
      return append_quoted(out, form.text());
    case Kind::kKeyword:
      return append_quoted(out, ':' + form.text());
    case Kind::kList:
    case Kind::kVector:
    case Kind::kSet:
      return append_array(out, form.items());
    case Kind::kMap:
      return append_object(out, form.items());
    case Kind::kTagged:
      return append_tagged(out, form);
  }
}

}  // namespace

std::string to_json(const Form& form) {
  std::string out;
  append_json(out, form);
  return out;
}

}  // namespace varve::edn
