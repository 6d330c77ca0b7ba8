#include "engine/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "edn/text.h"

namespace varve::engine {
namespace {

using edn::Form;

constexpr std::size_t kMaxNameBytes = 128;
constexpr const char* kName = "database/name";
constexpr const char* kDefinitionKey = "definition/key";
constexpr const char* kDefinitionText = "definition/text";
constexpr std::string_view kStandingKind = "standing";
constexpr std::array kNumbers = {"database/id", "database/index-interval", "database/index-backoff",
                                 "database/tail-threshold", "database/tail-deadline"};

// In the order of kNumbers.
using Numbers = std::array<std::int64_t, kNumbers.size()>;

Numbers to_numbers(const Catalog::Entry& entry) {
  const storage::IndexPolicy& policy = entry.policy;
  return {static_cast<std::int64_t>(entry.id), policy.interval, policy.backoff,
          static_cast<std::int64_t>(policy.tail_threshold), policy.tail_deadline};
}

Catalog::Entry to_entry(const Numbers& n) {
  return {static_cast<DatabaseId>(n[0]),
          {n[1], static_cast<std::uint32_t>(n[2]), static_cast<std::uint64_t>(n[3]), n[4]}};
}

template <typename Visit>
Status for_each_of(const Db& system, const char* ident, const Visit& visit) {
  const Attribute* attribute = system.schema().attribute(ident);
  if (attribute == nullptr)
    return fail(Code::kDamaged, fmt::format("the catalog lacks :{}", ident));
  return system.scan(index::Range::attribute(attribute->id)).for_each(visit);
}

std::string prefix_of(DatabaseId id) { return fmt::format("{:016x}/", raw(id)); }

Form retraction(const char* attribute, const std::string& value) {
  return Form::vector({Form::keyword("db/retractEntity"),
                       Form::vector({Form::keyword(attribute), Form::string(value)})});
}

}  // namespace

Result<std::shared_ptr<const Catalog>> Catalog::read(const Db& system) {
  std::map<EntityId, Numbers> numbers;
  for (std::size_t i = 0; i < kNumbers.size(); ++i) {
    VARVE_TRY(for_each_of(system, kNumbers[i],
                          [&](const Datom& datom) { numbers[datom.e][i] = datom.v.word(); }));
  }
  auto catalog = std::make_shared<Catalog>();
  VARVE_TRY(for_each_of(system, kName, [&](const Datom& datom) {
    catalog->entries_.emplace(datom.v.text(), to_entry(numbers[datom.e]));
  }));
  std::map<EntityId, std::string> texts;
  VARVE_TRY(for_each_of(system, kDefinitionText,
                        [&](const Datom& datom) { texts[datom.e] = datom.v.text(); }));
  VARVE_TRY(for_each_of(system, kDefinitionKey, [&](const Datom& datom) {
    catalog->definitions_.emplace(datom.v.text(), std::move(texts[datom.e]));
  }));
  for (const auto& [name, entry] : catalog->entries_) {
    for (const auto& [unnamed, text] : catalog->definitions(entry.id, kStandingKind)) {
      VARVE_ASSIGN(catalog->standings_[entry.id], parse_standing(text));
    }
  }
  return catalog;
}

const Standing& Catalog::standing(DatabaseId id) const {
  static const Standing kOriginal;
  const auto found = standings_.find(id);
  return found == standings_.end() ? kOriginal : found->second;
}

std::map<std::string, std::string, std::less<>> Catalog::definitions(DatabaseId id,
                                                                     std::string_view kind) const {
  const std::string prefix = fmt::format("{}{}/", prefix_of(id), kind);
  std::map<std::string, std::string, std::less<>> found;
  for (auto next = definitions_.lower_bound(prefix);
       next != definitions_.end() && next->first.starts_with(prefix); ++next) {
    found.emplace(next->first.substr(prefix.size()), next->second);
  }
  return found;
}

Result<const Catalog::Entry*> Catalog::find(std::string_view name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return &found->second;
  return fail(Code::kNotFound, fmt::format("there is no database {}", edn::string_excerpt(name)),
              {}, "create it first");
}

Form Catalog::schema() {
  constexpr const char* kAttribute =
      "{{:db/ident :{} :db/valueType :db.type/{} :db/cardinality :db.cardinality/one {}}}";
  std::string text;
  for (const char* ident : {kName, kDefinitionKey}) {
    text +=
        fmt::format(fmt::runtime(kAttribute), ident, "string", ":db/unique :db.unique/identity");
  }
  text += fmt::format(fmt::runtime(kAttribute), kDefinitionText, "string", "");
  for (const char* ident : kNumbers)
    text += fmt::format(fmt::runtime(kAttribute), ident, "long", "");
  return Form::vector(edn::read_all(text).value());
}

Form Catalog::put(const std::string& name, const Entry& entry, const Standing& standing) {
  std::vector<Form> items = {Form::keyword(kName), Form::string(name)};
  const Numbers numbers = to_numbers(entry);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    items.push_back(Form::keyword(kNumbers[i]));
    items.push_back(Form::integer(numbers[i]));
  }
  std::vector<Form> forms = {Form::map(std::move(items))};
  if (standing != Standing()) forms.push_back(put(entry.id, standing).items().front());
  return Form::vector(std::move(forms));
}

Form Catalog::put(DatabaseId id, const Standing& standing) {
  return define({id, kStandingKind, {}}, print_standing(standing));
}

Form Catalog::remove(const std::string& name) const {
  std::vector<Form> forms = {retraction(kName, name)};
  const std::string prefix = prefix_of(entries_.at(name).id);
  for (const auto& [key, text] : definitions_) {
    if (key.starts_with(prefix)) forms.push_back(retraction(kDefinitionKey, key));
  }
  return Form::vector(std::move(forms));
}

Form Catalog::define(const DefinitionKey& key, const std::optional<std::string>& text) {
  const std::string whole = fmt::format("{}{}/{}", prefix_of(key.id), key.kind, key.name);
  if (!text) return Form::vector({retraction(kDefinitionKey, whole)});
  return Form::vector({Form::map({Form::keyword(kDefinitionKey), Form::string(whole),
                                  Form::keyword(kDefinitionText), Form::string(*text)})});
}

Status check_database_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_';
  };
  if (!name.empty() && name.size() <= kMaxNameBytes && std::ranges::all_of(name, allowed))
    return {};
  return fail(Code::kInvalid,
              fmt::format("{} is not a valid database name", edn::string_excerpt(name)), {},
              fmt::format("use 1 to {} ASCII letters, digits, - and _", kMaxNameBytes));
}

}  // namespace varve::engine
