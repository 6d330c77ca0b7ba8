#include "sink/sealing.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/escape.h"
#include "base/parse_number.h"
#include "edn/syntax.h"
#include "sink/json.h"
#include "wire/varve_sinks.pb.h"

namespace varve::sink {
namespace {

using Pointer = Json::json_pointer;

// The library's own pointers throw at what is malformed.
std::vector<std::string> pointer_steps(const std::string& pointer) {
  std::vector<std::string> steps;
  for (std::size_t at = pointer.find('/'); at != std::string::npos;) {
    const std::size_t end = pointer.find('/', at + 1);
    const std::string step = pointer.substr(at + 1, end - at - 1);
    steps.push_back(absl::StrReplaceAll(step, {{"~1", "/"}, {"~0", "~"}}));
    at = end;
  }
  return steps;
}

// Nothing unless `array` is one, and has that item.
std::optional<std::size_t> item_index(const Json& array, std::string_view step) {
  const std::optional<std::size_t> index = parse_number<std::size_t>(step);
  return array.is_array() && index && *index < array.size() ? index : std::nullopt;
}

// All the parts of a JSON Schema that may describe one place in a config.
class Subschemas {
 public:
  explicit Subschemas(const Json& root) : Subschemas(root, {&root}) {}

  [[nodiscard]] bool secret() const {
    return std::ranges::any_of(parts_, [](const Json* part) {
      return member(*part, "secret") == true || member(*part, "airbyte_secret") == true;
    });
  }

  // Patterns are not matched: any of them may describe a property that is not listed.
  [[nodiscard]] Subschemas property(const std::string& name) const {
    std::vector<const Json*> found;
    for (const Json* part : parts_) {
      found.push_back(&member(member(*part, "properties"), name));
      if (!found.back()->is_null()) continue;
      found.push_back(&member(*part, "additionalProperties"));
      for (const Json& other : member(*part, "patternProperties")) found.push_back(&other);
    }
    return {root_, std::move(found)};
  }

  [[nodiscard]] Subschemas item(std::size_t index) const {
    std::vector<const Json*> found;
    for (const Json* part : parts_) {
      const Json& items = member(*part, "items");
      const Json& first = items.is_array() ? items : member(*part, "prefixItems");
      const Json& rest = items.is_array() ? member(*part, "additionalItems") : items;
      found.push_back(first.is_array() && index < first.size() ? &first[index] : &rest);
    }
    return {root_, std::move(found)};
  }

 private:
  Subschemas(const Json& root, std::vector<const Json*> pending) : root_(root) {
    while (!pending.empty()) {
      const Json& part = *pending.back();
      pending.pop_back();
      if (!part.is_object() || !parts_.insert(&part).second) continue;
      for (const char* keyword : {"oneOf", "anyOf", "allOf", "dependentSchemas", "dependencies"}) {
        for (const Json& choice : member(part, keyword)) pending.push_back(&choice);
      }
      for (const char* keyword : {"then", "else"}) pending.push_back(&member(part, keyword));
      if (const Json* target = local_target(member(part, "$ref"))) pending.push_back(target);
    }
  }

  [[nodiscard]] const Json* local_target(const Json& ref) const {
    const std::string uri = ref.is_string() ? ref.get<std::string>() : "";
    if (uri != "#" && !uri.starts_with("#/")) return nullptr;
    const Json* target = &root_;
    for (const std::string& step : pointer_steps(percent_decode(uri))) {
      const std::optional<std::size_t> index = item_index(*target, step);
      target = index ? &(*target)[*index] : &member(*target, step);
    }
    return target;
  }

  const Json& root_;
  std::set<const Json*> parts_;
};

bool is_reference(std::string_view text) {
  return (text.starts_with("env:") || text.starts_with("file:")) &&
         text.find(':') + 1 < text.size();
}

bool is_url_with_password(std::string_view text) {
  const std::size_t scheme = text.find("://");
  if (scheme == std::string_view::npos) return false;
  std::string_view rest = text.substr(scheme + 3);
  if (absl::AsciiStrToLower(percent_decode(rest)).contains("password=")) return true;
  // Elsewhere a path may hold an @, but here it is likelier that a password holds a slash.
  if (!text.starts_with("postgres")) rest = rest.substr(0, rest.find('/'));
  return rest.contains('@') && rest.find(':') < rest.rfind('@');
}

// Only the place: the library's own words would quote the text, which may hold a secret.
std::string place_of_fault(std::string_view text) {
  try {
    std::ignore = Json::parse(text);
  } catch (const Json::parse_error& error) {
    const edn::Location at = edn::advance({1, 1}, text.substr(0, error.byte - 1));
    return fmt::format("line {}, column {}", at.line, at.column);
  } catch (const Json::out_of_range&) {
    return "a number";
  }
  return {};
}

Result<Json> parse_object(std::string_view text, const std::string& what) {
  Json json = parse_json(text);
  if (json.is_object()) return json;
  return fail(Code::kInvalid, what + " is not a JSON object", place_of_fault(text),
              "write it as {\"name\": value}, with no comments or trailing commas");
}

bool holds_password(const Json& value) {
  if (value.is_structured()) return std::any_of(value.begin(), value.end(), holds_password);
  return value.is_string() && is_url_with_password(value.get_ref<const std::string&>());
}

// Of the settings that the protocol gives no secrets.
Status check_plain(std::string_view text, const std::string& what) {
  VARVE_ASSIGN(const Json json, parse_object(text, what));
  if (!holds_password(json)) return {};
  return fail(Code::kInvalid, "a URL holds a password, which Varve would keep for ever", what,
              "secrets belong in the connector's config, as env:NAME or file:PATH");
}

// Returns whether `value` was itself a reference, and is now null. Outside the marked places
// `file:` may begin a URL, so there only `env:` counts.
Result<bool> take_references(Json& value, const Pointer& at, const Subschemas& schema, bool marked,
                             v1::SinkSettings& settings) {
  marked = marked || schema.secret();
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (is_reference(text) && (marked || text.starts_with("env:"))) {
    settings.mutable_secrets()->insert({at.to_string(), text});
    value = nullptr;
    return true;
  }
  if (marked && (!text.empty() || value.is_number())) {
    return fail(Code::kInvalid, "this is a secret, and Varve would keep it for ever",
                "the connector's config at " + at.to_string(), "write env:NAME or file:PATH there");
  }
  if (is_url_with_password(text)) {
    return fail(Code::kInvalid, "the URL holds a password, which Varve would keep for ever", {},
                "leave it out, and give --password env:NAME or file:PATH");
  }
  // In an array the null stays, so that the other items keep their places.
  for (std::size_t i = 0; value.is_array() && i < value.size(); ++i) {
    VARVE_TRY(take_references(value[i], at / i, schema.item(i), marked, settings));
  }
  if (!value.is_object()) return false;
  for (auto item = value.begin(); item != value.end();) {
    const std::string name = item.key();
    VARVE_ASSIGN(const bool taken,
                 take_references(*item, at / name, schema.property(name), marked, settings));
    item = taken ? value.erase(item) : std::next(item);
  }
  return false;
}

// As a merge patch would, it makes objects of whatever is in the way, except of arrays.
Status put_secret(Json& config, const std::string& pointer, const std::string& value) {
  if (!pointer.starts_with('/') ||
      std::cmp_greater(std::ranges::count(pointer, '/'), Limits().max_nesting)) {
    return fail(Code::kInvalid, "a secret's place is not a JSON pointer: " + pointer, {},
                "write it as /credentials/password");
  }
  Json* place = &config;
  for (const std::string& step : pointer_steps(pointer)) {
    if (const std::optional<std::size_t> index = item_index(*place, step)) {
      place = &(*place)[*index];
    } else if (place->is_array()) {
      return fail(Code::kInvalid, "a secret's place is not in the config's array: " + pointer, {},
                  "give the array that item, as null if it is the secret itself");
    } else {
      if (!place->is_object()) *place = Json::object();
      place = &(*place)[step];
    }
  }
  *place = value;
  return {};
}

// Secrets may overlap. The text may also end within one, since a connector's words are cut short.
std::string without_secrets(std::string_view text, const std::vector<std::string>& secrets) {
  // A shorter ending may match by chance.
  constexpr std::size_t kShortestEnding = 12;
  std::string out;
  std::size_t hidden_until = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const bool was_hidden = at < hidden_until;
    for (const std::string& secret : secrets) {
      const bool cut = rest.size() >= kShortestEnding && secret.starts_with(rest);
      if (cut || rest.starts_with(secret))
        hidden_until = std::max(hidden_until, at + secret.size());
    }
    if (at >= hidden_until) {
      out += text[at];
    } else if (!was_hidden) {
      out += "***";
    }
  }
  return out;
}

}  // namespace

Status seal(v1::SinkSettings& settings, const Traits& traits) {
  for (const auto& table : settings.tables()) {
    if (table.resource_json().empty()) continue;
    VARVE_TRY(check_plain(table.resource_json(), "the resource of table " + table.name()));
  }
  for (const auto& field : settings.field_configs()) {
    VARVE_TRY(check_plain(field.json(), "the config of column " + field.column().name()));
  }
  for (const auto& [pointer, reference] : settings.secrets()) {
    if (is_reference(reference)) continue;
    return fail(Code::kInvalid, "a secret must be given by reference", pointer,
                "write env:NAME or file:PATH");
  }
  VARVE_ASSIGN(Json config, parse_object(settings.config_json(), "the connector's config"));
  const Json schema = parse_json(traits.config_schema);
  VARVE_TRY(take_references(config, Pointer(), Subschemas(schema), false, settings));
  settings.set_config_json(print_json(config));
  return {};
}

Error Unsealed::redacted(Error error) const {
  // Blanking a shorter one would garble the message, and give it away.
  constexpr std::size_t kShortest = 4;
  std::vector<std::string> spellings;
  for (const std::string& secret : secrets) {
    if (secret.size() < kShortest) continue;
    // A connector that quotes its config has the secret as JSON spells it.
    const std::string quoted = print_json(Json(secret));
    spellings.push_back(quoted.substr(1, quoted.size() - 2));
    spellings.push_back(secret);
  }
  error.cause = without_secrets(error.cause, spellings);
  error.place = without_secrets(error.place, spellings);
  return error;
}

Result<Unsealed> unseal(const v1::SinkSettings& settings, const Outside& outside) {
  VARVE_ASSIGN(Json config, parse_object(settings.config_json(), "the connector's config"));
  Unsealed unsealed;
  for (const auto& [pointer, reference] : settings.secrets()) {
    VARVE_ASSIGN(unsealed.secrets.emplace_back(), outside.secret(reference));
    VARVE_TRY(put_secret(config, pointer, unsealed.secrets.back()));
  }
  unsealed.config_json = print_json(config);
  return unsealed;
}

}  // namespace varve::sink
