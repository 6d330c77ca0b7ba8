#include "cli/cells.h"

#include <algorithm>
#include <array>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::cli {
namespace {

bool looks_like_formula(std::string_view text) {
  // Some spreadsheets also take the full-width signs, or trim the cell first.
  constexpr std::array kSigns{"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return std::ranges::any_of(kSigns, [&](const char* sign) { return text.starts_with(sign); });
}

}  // namespace

std::string cell_text(const edn::Form& form) {
  if (form.is(edn::Kind::kNil)) return {};
  if (form.is(edn::Kind::kString)) return form.text();
  if (!form.is(edn::Kind::kTagged)) return edn::print(form);
  const edn::Form& inner = form.inner();
  if (form.is_tagged("inst") && inner.is(edn::Kind::kLong)) {
    return edn::format_instant(inner.as_long());
  }
  const auto uuid = form.is_tagged("uuid") ? edn::parse_uuid(inner.text()) : std::nullopt;
  return uuid ? edn::format_uuid(*uuid) : cell_text(inner);
}

bool is_number(const edn::Form& form) {
  if (form.is_tagged("bigint") || form.is_tagged("bigdec")) {
    return edn::number_shape(form.inner().text()) != edn::NumberShape::kNone;
  }
  return form.is(edn::Kind::kLong) || form.is(edn::Kind::kDouble);
}

std::string csv_field(const edn::Form& form) {
  std::string text = cell_text(form);
  if (form.is(edn::Kind::kNil) || is_number(form)) return text;
  if (looks_like_formula(text)) text.insert(0, 1, '\'');
  // Some spreadsheets split at semicolons or tabs.
  if (!text.empty() && text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace varve::cli
