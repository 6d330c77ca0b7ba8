#include "cli/input/schema_file.h"

#include "cli/input/input.h"
#include "cli/input/toml_schema.h"
#include "cli/text.h"
#include "edn/composite.h"
#include "edn/text.h"
#include "tx/prepare.h"

namespace varve::cli {
namespace {

bool is_toml(const std::string& path, std::string_view text) {
  if (lower_case(path).ends_with(".toml")) return true;
  if (lower_case(path).ends_with(".edn")) return false;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.starts_with("[[") || text.starts_with("schema-version") ||
         (text.starts_with('#') && !text.starts_with("#_") && !text.starts_with("#:"));
}

Result<edn::Form> read_edn_schema(std::string_view text, const Limits& limits) {
  VARVE_ASSIGN(const std::vector<edn::Form> forms, edn::read_all(text, {limits.max_nesting}));
  std::vector<edn::Form> maps;
  for (const edn::Form& form : forms) {
    const auto items = form.is_sequence() ? form.items() : std::span(&form, 1);
    maps.insert(maps.end(), items.begin(), items.end());
  }
  return edn::Form::vector(std::move(maps));
}

}  // namespace

Result<service::Source> read_schema_file(const std::string& path, const Limits& limits) {
  const std::string label = file_label(path);
  VARVE_ASSIGN(const std::string text, read_text(path));
  VARVE_ASSIGN(
      const edn::Form schema,
      in_file(is_toml(path, text) ? read_toml_schema(text) : read_edn_schema(text, limits), label));
  if (schema.items().empty() && !text.contains('[')) {
    return fail(Code::kInvalid, "it declares no attributes", label,
                "leave out --schema to begin with none");
  }
  // Only here do the forms know their lines. A server checks them again, by its own limits.
  const auto checked = in_file(tx::genesis(schema, limits), label);
  if (!checked && checked.error().code != Code::kLimit) return std::unexpected(checked.error());
  return service::Source{.bytes = edn::encode(schema), .composite = true, .origin = label};
}

}  // namespace varve::cli
