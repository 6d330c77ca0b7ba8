#include "cli/input/toml.h"

#include <toml++/toml.h>

#include <algorithm>

#include "cli/text.h"
#include "edn/syntax.h"

namespace varve::cli {
namespace {

constexpr std::size_t kDeepestToml = 16;
// toml++ bounds nested brackets, but recurses once for each part of a dotted key, and keys on
// several lines may nest. So the dots that a line has beyond kDeepestToml are bounded in sum too.
constexpr std::size_t kMostDotsInLine = 1000;
constexpr std::size_t kMostExcessDots = 8000;

edn::Location location_of(const toml::source_region& region) {
  return {region.begin.line, region.begin.column};
}

Result<edn::Form> node_form(const toml::node& node, std::size_t depth);

Result<edn::Form> table_form(const toml::table& table, std::size_t depth) {
  std::vector<const toml::key*> keys;
  for (const auto& entry : table) keys.push_back(&entry.first);
  std::ranges::sort(keys, [](auto* a, auto* b) { return a->source().begin < b->source().begin; });
  std::vector<edn::Form> entries;
  for (const toml::key* key : keys) {
    entries.push_back(edn::Form::keyword(std::string(key->str())));
    entries.back().set_location(location_of(key->source()));
    VARVE_ASSIGN(entries.emplace_back(), node_form(*table.get(*key), depth + 1));
  }
  return edn::Form::map(std::move(entries));
}

Result<edn::Form> unplaced_form(const toml::node& node, std::size_t depth) {
  if (depth > kDeepestToml) return fail(Code::kInvalid, "tables and arrays are nested too deeply");
  if (const auto* table = node.as_table()) return table_form(*table, depth);
  if (const auto* text = node.as_string()) return edn::Form::string(text->get());
  if (const auto* integer = node.as_integer()) return edn::Form::integer(integer->get());
  if (const auto* real = node.as_floating_point()) return edn::Form::real(real->get());
  if (const auto* boolean = node.as_boolean()) return edn::Form::boolean(boolean->get());
  if (!node.is_array()) return fail(Code::kInvalid, "a date or time has no meaning here");
  std::vector<edn::Form> items;
  for (const toml::node& item : *node.as_array()) {
    VARVE_ASSIGN(items.emplace_back(), node_form(item, depth + 1));
  }
  return edn::Form::vector(std::move(items));
}

Result<edn::Form> node_form(const toml::node& node, std::size_t depth) {
  const edn::Location location = location_of(node.source());
  VARVE_ASSIGN(edn::Form form, placed(unplaced_form(node, depth), edn::place_of(location)));
  form.set_location(location);
  return form;
}

Status check_toml_text(std::string_view text) {
  const auto place = [&](std::size_t at) {
    return edn::place_of(edn::advance({1, 1}, text.substr(0, at)));
  };
  if (const std::size_t valid = edn::valid_utf8_prefix(text); valid < text.size()) {
    return fail(Code::kInvalid, "the text is not UTF-8", place(valid), "save it as UTF-8");
  }
  std::size_t excess = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    const auto dots = static_cast<std::size_t>(std::ranges::count(line, '.'));
    if (dots > kDeepestToml && line.contains('=')) excess += dots - kDeepestToml;
    if (dots > kMostDotsInLine || excess > kMostExcessDots) {
      return fail(Code::kInvalid, "this line has too many dots", place(at), "split it");
    }
    at += line.size() + 1;
  }
  return {};
}

}  // namespace

Result<edn::Form> read_toml(std::string_view text) {
  VARVE_TRY(check_toml_text(text));
  try {
    return node_form(toml::parse(text), 0);
  } catch (const toml::parse_error& error) {
    return fail(Code::kInvalid, "this is not TOML: " + std::string(error.description()),
                edn::place_of(location_of(error.source())));
  }
}

std::vector<MapEntry> entries_of(const edn::Form& map) {
  std::vector<MapEntry> entries;
  for (std::size_t i = 0; i + 1 < map.items().size(); i += 2) {
    entries.push_back({map.items()[i], map.items()[i + 1]});
  }
  return entries;
}

}  // namespace varve::cli
