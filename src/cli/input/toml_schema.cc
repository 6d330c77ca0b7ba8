#include "cli/input/toml_schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "cli/input/toml.h"
#include "cli/text.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::cli {
namespace {

using edn::Form;
using edn::Kind;

// How an option of the TOML becomes an entry of an attribute map.
struct AttributeOption {
  std::string_view name;
  Kind kind;
  std::string_view key;
  std::string_view prefix;   // of the keyword that the value becomes, if it has choices
  std::string_view choices;  // each between spaces
};
constexpr auto kAttributeOptions = std::to_array<AttributeOption>({
    {"type", Kind::kString, "db/valueType", "db.type/",
     " boolean long double instant uuid keyword string bytes ref bigint bigdec tuple "},
    {"cardinality", Kind::kString, "db/cardinality", "db.cardinality/", " one many "},
    {"many", Kind::kBoolean, "db/cardinality", "db.cardinality/", " one many "},
    {"unique", Kind::kString, "db/unique", "db.unique/", " identity value "},
    {"index", Kind::kBoolean, "db/index"},
    {"component", Kind::kBoolean, "db/isComponent"},
    {"no-history", Kind::kBoolean, "db/noHistory"},
    {"doc", Kind::kString, "db/doc"},
    {"key", Kind::kBoolean, "varve/key"},
    {"members", Kind::kVector, "db/tupleAttrs"},
    {"required", Kind::kBoolean, "varve/required"},
    {"refers-to", Kind::kString, "varve/refersTo"},
    {"on-delete", Kind::kString, "varve/onDelete", "", " restrict cascade nullify "},
    {"sql-type", Kind::kString, "varve/sqlType"},
});

std::unexpected<Error> bad_schema(const Form& at, std::string cause, std::string remedy = {}) {
  return fail(Code::kInvalid, std::move(cause), edn::place_of(at), std::move(remedy));
}

std::unexpected<Error> unknown_key(const Form& key, std::string_view known) {
  if (key.is_keyword("protect") || key.is_keyword("protection")) {
    return fail(Code::kUnsupported, "Varve does not encrypt attributes", edn::place_of(key),
                "remove the protection if these values may be stored in the clear");
  }
  return bad_schema(key, quote(key.text()) + " has no meaning here", fmt::format("use {}", known));
}

Status expect_kind(const Form& value, Kind kind, std::string_view name) {
  if (value.is(kind)) return {};
  std::string_view wanted = "a table";
  if (kind == Kind::kString) wanted = "a string";
  if (kind == Kind::kBoolean) wanted = "true or false";
  if (kind == Kind::kVector) wanted = "an array";
  return bad_schema(value, fmt::format("{} must be {}, not {}", name, wanted, edn::excerpt(value)));
}

Form located_like(const Form& source, Form form) {
  form.set_location(source.location());
  return form;
}

Result<std::string> name_part(const Form& name) {
  const std::string& text = name.text();
  if (!text.empty() && !edn::is_digit(text.front()) && text.find_first_of("/:") >= text.size() &&
      edn::is_keyword_name(text)) {
    return text;
  }
  return bad_schema(name, quote(text) + " cannot be part of a keyword",
                    "begin it with a letter, and leave out spaces, slashes, colons and brackets");
}

Result<std::string> name_under(const Form& table, std::string_view key) {
  const Form* name = table.find(key);
  if (name == nullptr) return bad_schema(table, fmt::format("this table has no {}", key));
  VARVE_TRY(expect_kind(*name, Kind::kString, key));
  return name_part(*name);
}

// A composite's members, which are named without the namespace that they share with it.
Result<Form> member_idents(const Form& names, std::string_view composite) {
  const std::string_view group = composite.substr(0, composite.find('/') + 1);
  std::vector<Form> idents;
  for (const Form& name : names.items()) {
    VARVE_TRY(expect_kind(name, Kind::kString, "a member"));
    VARVE_ASSIGN(const std::string part, name_part(name));
    idents.push_back(Form::keyword(std::string(group) + part));
  }
  return located_like(names, Form::vector(std::move(idents)));
}

Result<Form> key_ident(const Form& name) {
  const std::string ident = name.text().substr(name.text().starts_with(':') ? 1 : 0);
  if (ident.contains('/')) return located_like(name, Form::keyword(ident));
  return bad_schema(name, "refers-to cannot be " + quote(name.text()),
                    fmt::format("name the table's key, as in {}", quote(ident + "/id")));
}

Result<Form> option_value(const AttributeOption& option, const Form& value,
                          std::string_view attribute) {
  VARVE_TRY(expect_kind(value, option.kind, option.name));
  if (option.name == "members") return member_idents(value, attribute);
  if (option.name == "refers-to") return key_ident(value);
  if (option.choices.empty()) return value;
  std::string word = value.text();
  if (option.kind == Kind::kBoolean) {
    word = value.as_boolean() ? "many" : "one";
  } else if (word.contains(' ') || !option.choices.contains(' ' + word + ' ')) {
    return bad_schema(
        value, fmt::format("{} cannot be {}", option.name, quote(word)),
        fmt::format("use one of:{}", option.choices.substr(0, option.choices.size() - 1)));
  }
  return located_like(value, Form::keyword(std::string(option.prefix) + word));
}

class SchemaBuilder {
 public:
  Status add_entity(const Form& table) {
    VARVE_ASSIGN(const std::string group, name_under(table, "name"));
    if (!groups_.insert(group).second) {
      return bad_schema(table, "the entity " + group + " is declared twice");
    }
    for (const auto& [key, value] : entries_of(table)) {
      if (key.is_keyword("name")) continue;
      if (!key.is_keyword("attributes")) return unknown_key(key, "name and [entity.attributes]");
      VARVE_TRY(expect_kind(value, Kind::kMap, "attributes"));
      for (const auto& [name, options] : entries_of(value)) {
        VARVE_TRY(add_member(group, name, options));
      }
    }
    return {};
  }

  Status add_flat(const Form& table) {
    VARVE_ASSIGN(std::string ident, name_under(table, "name"));
    if (table.find("group") != nullptr) {
      VARVE_ASSIGN(const std::string group, name_under(table, "group"));
      ident.insert(0, group + '/');
    }
    std::vector<Form> options;
    for (const auto& [key, value] : entries_of(table)) {
      if (!key.is_keyword("name") && !key.is_keyword("group")) {
        options.insert(options.end(), {key, value});
      }
    }
    return add(located_like(table, Form::keyword(ident)), Form::map(std::move(options)));
  }

  Form finish() && { return Form::vector(std::move(attributes_)); }

 private:
  Status add_member(const std::string& group, const Form& name, const Form& options) {
    VARVE_ASSIGN(const std::string part, name_part(name));
    return add(located_like(name, Form::keyword(group + '/' + part)),
               options.is(Kind::kMap) ? options : Form::map({Form::keyword("type"), options}));
  }

  Status add(const Form& ident, const Form& options) {
    const std::string& name = ident.text();
    if (!idents_.insert(name).second) return bad_schema(ident, name + " is declared twice");
    if (options.find("many") != nullptr && options.find("cardinality") != nullptr) {
      return bad_schema(ident, name + " has both many and cardinality", "keep one");
    }
    std::vector<Form> entries{Form::keyword("db/ident"), ident};
    for (const auto& [key, value] : entries_of(options)) {
      const auto* option = std::ranges::find(kAttributeOptions, key.text(), &AttributeOption::name);
      if (option == kAttributeOptions.end()) {
        return unknown_key(key,
                           "type, many, cardinality, unique, index, component, no-history, doc, "
                           "key, members, required, refers-to, on-delete or sql-type");
      }
      VARVE_ASSIGN(const Form setting, option_value(*option, value, name));
      if (setting == Form::boolean(false)) continue;
      entries.insert(entries.end(), {Form::keyword(std::string(option->key)), setting});
    }
    if (options.find("type") == nullptr) return bad_schema(ident, name + " has no type");
    const Form* is_key = options.find("key");
    if (is_key != nullptr && is_key->as_boolean() && options.find("unique") == nullptr) {
      entries.insert(entries.end(),
                     {Form::keyword("db/unique"), Form::keyword("db.unique/identity")});
    }
    attributes_.push_back(located_like(ident, Form::map(std::move(entries))));
    return {};
  }

  std::set<std::string> groups_;
  std::set<std::string> idents_;
  std::vector<Form> attributes_;
};

// The document's [[name]] tables.
Result<std::span<const Form>> tables_named(const Form& document, std::string_view name) {
  const Form* array = document.find(name);
  if (array == nullptr) return {};
  const auto is_table = [](const Form& item) { return item.is(Kind::kMap); };
  if (array->is(Kind::kVector) && std::ranges::all_of(array->items(), is_table)) {
    return array->items();
  }
  return bad_schema(*array, fmt::format("{} must be an array of tables", name),
                    fmt::format("begin each with [[{}]]", name));
}

}  // namespace

Result<Form> read_toml_schema(std::string_view text) {
  VARVE_ASSIGN(const Form document, read_toml(text));
  for (const auto& [key, value] : entries_of(document)) {
    if (key.is_keyword("entity") || key.is_keyword("attribute")) continue;
    if (!key.is_keyword("schema-version")) {
      return unknown_key(key, "schema-version, [[entity]] or [[attribute]]");
    }
    if (value != Form::integer(1)) {
      return bad_schema(value, "schema-version must be 1, not " + edn::excerpt(value));
    }
  }
  SchemaBuilder builder;
  VARVE_ASSIGN(const auto entities, tables_named(document, "entity"));
  for (const Form& entity : entities) VARVE_TRY(builder.add_entity(entity));
  VARVE_ASSIGN(const auto attributes, tables_named(document, "attribute"));
  for (const Form& attribute : attributes) VARVE_TRY(builder.add_flat(attribute));
  return std::move(builder).finish();
}

}  // namespace varve::cli
