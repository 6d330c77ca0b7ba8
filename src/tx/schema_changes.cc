#include <fmt/core.h>

#include <algorithm>

#include "model/tuple.h"
#include "tx/stages.h"

namespace varve::tx {
namespace {

constexpr std::size_t kMaxTupleMembers = 8;

bool is_reserved(std::string_view ident) {
  // Corium's users declare :db/fn themselves.
  return ident != "db/fn" &&
         (ident.starts_with("db/") || ident.starts_with("db.") || ident.starts_with("varve/"));
}

// What the attribute's values must be, if `v` is none of them.
std::optional<std::string_view> expected_instead(AttrId a, ValueView v) {
  if (a == builtin::kValueType) {
    constexpr std::string_view kPrefix = "db.type/";
    if (v.text().starts_with(kPrefix) && type_named(v.text().substr(kPrefix.size()))) return {};
    return ":db.type/ and one of boolean, long, double, instant, uuid, keyword, string, bytes, "
           "ref, bigint, bigdec, tuple";
  }
  if (a == builtin::kCardinality && v.text() != "db.cardinality/one" &&
      v.text() != "db.cardinality/many") {
    return ":db.cardinality/one or :db.cardinality/many";
  }
  if (a == builtin::kUnique && v.text() != "db.unique/identity" && v.text() != "db.unique/value") {
    return ":db.unique/identity or :db.unique/value";
  }
  if (a == builtin::kIdent && is_reserved(v.text())) return "a namespace other than db or varve";
  return {};
}

Status check_vocabulary(const Draft& draft) {
  for (const Operation& change : draft.changes) {
    if (change.action != Action::kAdd) continue;
    if (const auto expected = expected_instead(change.a, change.v)) {
      return draft.refuse(
          change, Code::kInvalid,
          fmt::format(":{} cannot be {}", draft.attribute(change.a).ident, draft.show(change.v)),
          fmt::format("use {}", *expected));
    }
  }
  return {};
}

void default_cardinalities(Draft& draft) {
  std::vector<Operation> defaults;
  for (const Operation& change : draft.changes) {
    if (change.a == builtin::kValueType && draft.db.schema().attribute(change.e) == nullptr &&
        draft.changes_to(change.e, builtin::kCardinality).empty()) {
      defaults.push_back({change.e, builtin::kCardinality,
                          Value(ValueView::keyword("db.cardinality/one")), Action::kAdd,
                          change.origin});
    }
  }
  std::ranges::move(defaults, std::back_inserter(draft.changes));
  draft.sort_changes();
}

Schema fold(const Draft& draft) {
  Datoms datoms;
  for (const Operation& change : draft.changes) {
    if (!defines_schema(change.a)) continue;
    datoms.push_back({change.e, change.a, change.v, draft.t, change.action == Action::kAdd});
  }
  Schema after = draft.db.schema();
  after.apply(datoms);
  return after;
}

// Judges one changed property of one entity.
class PropertyCheck {
 public:
  PropertyCheck(const Draft& draft, const Schema& schema, const Operation& change)
      : draft_(draft),
        schema_(schema),
        change_(change),
        before_(draft.db.schema().attribute(change.e)),
        after_(schema.attribute(change.e)) {}

  [[nodiscard]] Status run() const;

 private:
  [[nodiscard]] Status check_plain_entity() const;
  [[nodiscard]] Status check_type() const;
  [[nodiscard]] Status check_cardinality() const;
  [[nodiscard]] Status check_composite() const;

  [[nodiscard]] bool added() const { return change_.action == Action::kAdd; }
  [[nodiscard]] std::unexpected<Error> refuse(std::string_view reason,
                                              std::string remedy = {}) const {
    return draft_.refuse(
        change_, before_ != nullptr ? Code::kConflict : Code::kInvalid,
        fmt::format("{} cannot {} :{} {}: {}", draft_.name(change_.e), added() ? "have" : "lose",
                    draft_.attribute(change_.a).ident, draft_.show(change_.v), reason),
        std::move(remedy));
  }

  const Draft& draft_;
  const Schema& schema_;  // after the transaction
  const Operation& change_;
  const Attribute* before_;
  const Attribute* after_;
};

Status PropertyCheck::run() const {
  if (after_ == nullptr) return check_plain_entity();
  const bool essential = change_.a == builtin::kIdent || change_.a == builtin::kValueType ||
                         change_.a == builtin::kCardinality;
  if (essential && !added()) {
    return refuse("every attribute has one", "to stop using an attribute, set :db/retired true");
  }
  if (change_.a == builtin::kIdent && reverse_mark(after_->ident) != std::string_view::npos) {
    return refuse("a name that starts with _ means a reverse ref");
  }
  if (change_.a == builtin::kIsComponent && after_->component && after_->type != ValueType::kRef) {
    return refuse("only a ref can be a component");
  }
  if (change_.a == builtin::kValueType) return check_type();
  if (change_.a == builtin::kCardinality) return check_cardinality();
  return change_.a == builtin::kTupleAttrs ? check_composite() : Status();
}

Status PropertyCheck::check_plain_entity() const {
  if (change_.a == builtin::kIdent) return {};
  const auto type = draft_.changes_to(change_.e, builtin::kValueType);
  if (type.empty()) return refuse("it is not an attribute", "give it a :db/valueType");
  return refuse("it was not made as an attribute", "define the attribute as a new entity");
}

Status PropertyCheck::check_type() const {
  if (before_ != nullptr) {
    return refuse("an attribute's type never changes", "add a new attribute and retire this one");
  }
  const std::string_view ident = schema_.ident(change_.e);
  if (ident.empty()) return refuse("it has no :db/ident");
  if (reverse_mark(ident) == std::string_view::npos) return {};
  return refuse("a name that starts with _ means a reverse ref");
}

Status PropertyCheck::check_cardinality() const {
  if (!after_->many) return {};
  for (const Attribute* composite : composites_of(schema_)) {
    if (composite == after_ || std::ranges::count(composite->tuple_attrs, after_->id) != 0) {
      return refuse(fmt::format("the composite :{} needs cardinality one", composite->ident));
    }
  }
  return {};
}

Status PropertyCheck::check_composite() const {
  const std::vector<Value> names = tuple_items(change_.v);
  const std::vector<AttrId>& members = after_->tuple_attrs;
  if (before_ != nullptr && (before_->tuple_attrs != members || members.empty())) {
    return refuse("an attribute's members never change", "add a new attribute and retire this one");
  }
  if (after_->type != ValueType::kTuple) return refuse("its type is not :db.type/tuple");
  if (names.size() < 2 || names.size() > kMaxTupleMembers) {
    return refuse(fmt::format("a composite has 2 to {} members", kMaxTupleMembers));
  }
  for (const ValueView name : names) {
    const Attribute* member =
        name.type() == ValueType::kKeyword ? schema_.attribute(name.text()) : nullptr;
    if (member == nullptr || member->many || !member->tuple_attrs.empty() ||
        raw(member->id) < kFirstUserAttribute) {
      return refuse(
          fmt::format("{} is not a user's plain attribute of cardinality one", draft_.show(name)));
    }
    if (std::ranges::count(members, member->id) != 1) {
      return refuse(fmt::format("{} occurs twice", draft_.show(name)));
    }
  }
  return {};
}

}  // namespace

Result<std::optional<Schema>> revise_schema(Draft& draft) {
  if (std::ranges::none_of(draft.changes, defines_schema, &Operation::a)) return std::nullopt;
  VARVE_TRY(check_vocabulary(draft));
  default_cardinalities(draft);
  Schema after = fold(draft);
  for (const Operation& change : draft.changes) {
    // A replaced property is judged by its new value.
    if (defines_schema(change.a) && &change == &draft.changes_to(change.e, change.a).back()) {
      VARVE_TRY(PropertyCheck(draft, after, change).run());
    }
  }
  return after;
}

}  // namespace varve::tx
