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
  if (a == builtin::kOnDelete && !on_delete_named(v.text())) {
    return ":restrict, :cascade or :nullify";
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

// Whether showing a value of `column` comes round to showing `column` again.
bool shows_itself(const Schema& schema, const Attribute& column) {
  std::vector<AttrId> reached = {column.id};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const std::optional<AttrId> key = schema.attribute(reached[next])->refers_to;
    if (!key) continue;
    for (const AttrId part : schema.attribute(*key)->key_parts()) {
      if (part == column.id) return true;
      if (std::ranges::count(reached, part) == 0) reached.push_back(part);
    }
  }
  return false;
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
  [[nodiscard]] Status check_key_stays() const;
  [[nodiscard]] Status check_key_mark() const;
  [[nodiscard]] Status check_constraints() const;
  [[nodiscard]] Status check_reference() const;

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
  if (change_.a == builtin::kIdent && forward_ident(after_->ident)) {
    return refuse("a name that starts with _ means a reverse ref");
  }
  if (change_.a == builtin::kIsComponent && after_->component && after_->type != ValueType::kRef) {
    return refuse("only a ref can be a component");
  }
  if (change_.a == builtin::kValueType) return check_type();
  if (change_.a == builtin::kTupleAttrs) return check_composite();
  if (change_.a == builtin::kKey) return check_key_mark();
  if (change_.a == builtin::kCardinality) VARVE_TRY(check_cardinality());
  VARVE_TRY(check_key_stays());
  return check_constraints();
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
  if (!forward_ident(ident)) return {};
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

Status PropertyCheck::check_key_stays() const {
  if (before_ == nullptr || !before_->row_key) return {};
  const Attribute& key = draft_.attribute(*before_->row_key);
  const std::string_view table = namespace_of(key.ident);
  const bool moves = change_.a == builtin::kIdent && namespace_of(after_->ident) != table;
  const bool stops_identifying =
      (change_.a == builtin::kUnique && after_->unique != Uniqueness::kIdentity) ||
      (change_.a == builtin::kCardinality && after_->many);
  const bool is_member = std::ranges::count(key.tuple_attrs, before_->id) != 0;
  if (before_->key ? !moves && !stops_identifying : !moves || !is_member) return {};
  return refuse(fmt::format("it is {}the key of table {}, which never changes",
                            is_member ? "part of " : "", table),
                "copy the rows to a table of another name");
}

Status PropertyCheck::check_key_mark() const {
  const bool marked = added() && change_.v == ValueView::boolean(true);
  if (marked == after_->key || (!added() && change_.v == ValueView::boolean(false))) return {};
  if (marked && !schema_.can_be_key(*after_)) {
    return refuse(
        "a key has a namespace, which any members share, :db.unique/identity and cardinality one");
  }
  const std::string_view table = namespace_of(after_->ident);
  const Attribute* key = schema_.key_of(table);
  return refuse(fmt::format("the key of table {} is :{}, and never changes", table,
                            (key != nullptr ? key : after_)->ident),
                "mark a table's key when you install its first identity attribute");
}

Status PropertyCheck::check_constraints() const {
  if (change_.a == builtin::kRefersTo || change_.a == builtin::kOnDelete) return check_reference();
  const bool renamed = change_.a == builtin::kIdent && before_ != nullptr;
  const bool matters = change_.a == builtin::kRequired || renamed;
  if (!matters || !after_->required || after_->row_key) return {};
  return refuse("only a table's column can be required",
                "give the namespace an attribute with :db.unique/identity");
}

Status PropertyCheck::check_reference() const {
  if (change_.a == builtin::kRefersTo && added()) {
    if (after_->type != ValueType::kRef) return refuse("only a ref can refer to a table");
    const Attribute* target = schema_.attribute(change_.v.view().text());
    if (target == nullptr) return refuse("there is no such attribute");
    if (!target->key) {
      return refuse("that is not the key of a table",
                    target->row_key
                        ? fmt::format("use :{}", schema_.attribute(*target->row_key)->ident)
                        : "give its namespace an attribute with :db.unique/identity");
    }
    if (shows_itself(schema_, *after_)) return refuse("a key would be made of itself");
  }
  if (after_->refers_to || after_->on_delete == OnDelete::kRestrict) return {};
  return refuse(":varve/onDelete needs :varve/refersTo");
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
