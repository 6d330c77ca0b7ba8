#include "cli/output/cells.h"

#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"
#include "table/spreadsheet.h"

namespace varve::cli {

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
  if (table::needs_apostrophe(text)) text.insert(0, 1, '\'');
  // Some spreadsheets split at semicolons or tabs.
  if (!text.empty() && text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace varve::cli
