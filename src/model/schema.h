#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/datom.h"

namespace varve {

// Built-in attributes. Those that Corium has keep its ids, and it also claims all of 62 to 99.
namespace builtin {
inline constexpr AttrId kIdent{10};
inline constexpr AttrId kTimeline{20};      // hidden: on a writer's first transaction
inline constexpr AttrId kRequestKey{21};    // hidden: a transaction's idempotency key
inline constexpr AttrId kRequestReply{22};  // hidden: what to answer when that key returns
inline constexpr AttrId kValueType{40};     // this and the next two hold keywords, not refs
inline constexpr AttrId kCardinality{41};
inline constexpr AttrId kUnique{42};
inline constexpr AttrId kIsComponent{43};
inline constexpr AttrId kIndex{44};
inline constexpr AttrId kNoHistory{45};
inline constexpr AttrId kTupleAttrs{46};  // a tuple of the member attributes' idents
inline constexpr AttrId kTxInstant{50};
inline constexpr AttrId kKey{51};
inline constexpr AttrId kSqlType{52};
inline constexpr AttrId kRefersTo{53};  // the ident of the key of the table referred to
inline constexpr AttrId kRequired{54};
inline constexpr AttrId kOnDelete{55};
inline constexpr AttrId kDoc{62};
inline constexpr AttrId kRetired{81};
}  // namespace builtin

// Hidden attributes commit with a write and travel with the database, but users never see them.
constexpr bool is_hidden(AttrId a) { return raw(a) >= 20 && raw(a) < 40; }

// Whether a datom of this attribute changes the Schema.
constexpr bool defines_schema(AttrId a) {
  return a == builtin::kIdent || a == builtin::kRetired ||
         (a >= builtin::kValueType && a <= builtin::kTupleAttrs) ||
         (a >= builtin::kKey && a <= builtin::kOnDelete);
}

enum class Uniqueness : std::uint8_t { kNone = 0, kIdentity = 1, kValue = 2 };

// What happens to a row when the row that it refers to is deleted.
enum class OnDelete : std::uint8_t { kRestrict, kCascade, kNullify };

// "restrict", "cascade" or "nullify": the keyword that :varve/onDelete holds.
std::string_view on_delete_name(OnDelete action);
std::optional<OnDelete> on_delete_named(std::string_view name);

struct Attribute {
  AttrId id{};
  std::string ident;  // "ns/name"
  ValueType type = ValueType::kNil;
  bool many = false;
  Uniqueness unique = Uniqueness::kNone;
  bool component = false;
  bool index = false;
  bool no_history = false;
  bool retired = false;             // readable and retractable, but takes no new facts
  std::vector<AttrId> tuple_attrs;  // the members, if this is a composite tuple

  // As a table's column.
  bool key = false;                 // it identifies the rows of its namespace
  bool required = false;            // every row has a value
  std::string sql_type;             // refines the type, as "date" does; may be empty
  std::optional<AttrId> refers_to;  // the key that every value of this ref has
  OnDelete on_delete = OnDelete::kRestrict;

  // What follows from the schema as a whole.
  std::optional<AttrId> row_key;         // the key of its namespace, if that is a table
  bool constrained = false;              // a change to it may break or set off a constraint
  T key_since = 0;                       // of a key: the transaction that made it one
  std::vector<AttrId> required_columns;  // of a key: those of its table
  std::vector<AttrId> referrers;         // of a key: the attributes that refer to it

  // Whether AVET holds it.
  [[nodiscard]] bool indexed() const { return index || unique != Uniqueness::kNone; }
  // Of a key: the columns that make it up.
  [[nodiscard]] std::span<const AttrId> key_parts() const {
    return tuple_attrs.empty() ? std::span(&id, 1) : std::span(tuple_attrs);
  }
};

// "ns" of "ns/name"; empty if there is none.
constexpr std::string_view namespace_of(std::string_view ident) {
  const std::size_t slash = ident.find('/');
  return slash == std::string_view::npos ? std::string_view() : ident.substr(0, slash);
}

// "ns/name" of "ns/_name", which reverses it; nothing for any other ident.
std::optional<std::string> forward_ident(std::string_view ident);

// Attributes and idents, folded from their datoms. Hidden attributes are not in it.
class Schema {
 public:
  // Just the built-in attributes.
  Schema();

  // Folds in one transaction's datoms, which were validated. Others than the schema's are ignored.
  void apply(const Datoms& datoms);

  // Null if unknown.
  [[nodiscard]] const Attribute* attribute(AttrId id) const {
    return raw(id) < slots_.size() && slots_[raw(id)] != 0 ? &attributes_[slots_[raw(id)] - 1]
                                                           : nullptr;
  }
  [[nodiscard]] const Attribute* attribute(EntityId id) const {
    return raw(id) < slots_.size() ? attribute(static_cast<AttrId>(id)) : nullptr;
  }
  [[nodiscard]] const Attribute* attribute(std::string_view ident) const;
  // In order of id.
  [[nodiscard]] std::span<const Attribute> attributes() const { return attributes_; }

  // A renamed entity answers to its former idents too, until another entity takes them.
  [[nodiscard]] std::optional<EntityId> entity(std::string_view ident) const;
  // The present ident; empty if it has none.
  [[nodiscard]] std::string_view ident(EntityId e) const;
  [[nodiscard]] const std::map<EntityId, std::string>& idents() const { return idents_; }

  // The key of a namespace; null unless that is a table. It is the attribute marked :varve/key,
  // else the first that could be one, and once chosen it stays.
  [[nodiscard]] const Attribute* key_of(std::string_view table) const;
  // An identity of cardinality one, in a user's namespace together with any members that it has.
  [[nodiscard]] bool can_be_key(const Attribute& attribute) const;
  // Whether any attribute is constrained.
  [[nodiscard]] bool has_constraints() const { return has_constraints_; }

  // The last transaction that changed it.
  [[nodiscard]] T last_change() const { return last_change_; }
  // The first unused id of the schema partition.
  [[nodiscard]] std::uint64_t next_id() const { return next_id_; }

  // Whether AVET holds `a`, which may be hidden.
  [[nodiscard]] bool in_avet(AttrId a) const;

 private:
  struct TextHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const;
  };

  Attribute& define(EntityId e);
  void apply_ident(const Datom& datom);
  void apply_property(const Datom& datom);
  [[nodiscard]] std::vector<AttrId> members(ValueView tuple) const;
  void choose_keys(const Datoms& datoms);
  void link_tables();

  std::vector<Attribute> attributes_;
  std::vector<std::uint32_t> slots_;  // by id: the place in attributes_ plus one, or zero
  std::map<EntityId, std::string> idents_;
  std::unordered_map<std::string, EntityId, TextHash, std::equal_to<>> entities_;
  std::map<std::string, AttrId, std::less<>> keys_;  // by table
  std::uint64_t next_id_ = kFirstUserAttribute;
  T last_change_ = 0;
  bool has_constraints_ = false;
};

}  // namespace varve
