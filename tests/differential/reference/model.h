#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "differential/reference/facts.h"

namespace varve::reference {

inline constexpr Id kFirstAttribute = 100;
inline constexpr Id kFirstTransaction = Id{1} << 42;
inline constexpr Id kFirstEntity = (Id{2} << 42) + 1000;

struct Attribute {
  Id id = 0;
  std::string ident;   // "ns/name"
  std::string type;    // "long", "ref", ...
  std::string unique;  // "identity", "value" or empty
  bool many = false;
  bool component = false;
  bool no_history = false;
  Forms members;  // the idents that make a composite tuple
};

struct View {
  std::optional<std::int64_t> as_of;
  std::optional<std::int64_t> since;
  bool history = false;
};

struct Committed {
  Facts facts;  // sorted, and without those that describe attributes
  std::map<std::string, Id> tempids;
};

// A database as a list of everything ever stated. Of the schema's own datoms it has only idents.
class Model {
 public:
  explicit Model(const Form& schema);

  // Nothing if it is refused. A change of schema is alone in its transaction.
  std::optional<Committed> transact(const Form& forms);

  [[nodiscard]] Facts facts(const View& view = {}) const;
  [[nodiscard]] const Facts& log() const { return log_; }
  [[nodiscard]] std::int64_t basis() const { return basis_; }
  // User entities are those from kFirstEntity up to this one.
  [[nodiscard]] Id next_entity() const { return next_entity_; }

  // The user's attributes.
  [[nodiscard]] const std::vector<Attribute>& attributes() const { return attributes_; }
  // These two know :db/ident and :db/txInstant too. Null if there is none.
  [[nodiscard]] const Attribute* attribute(const std::string& ident) const;
  [[nodiscard]] const Attribute* attribute(Id id) const;

 private:
  void define(const Form& map, std::int64_t t);
  bool alter(const Form& form);

  std::vector<Attribute> attributes_;
  Facts log_;
  std::int64_t basis_ = 0;
  Id next_entity_ = kFirstEntity;
};

bool changes_schema(const Form& forms);

// Whether no two facts break the cardinality or uniqueness of `attribute`.
bool obeys(const Facts& facts, const Attribute& attribute);

// `:ns/name` for `:ns/_name`; empty for any other key.
std::string forward_name(const Form& key);

}  // namespace varve::reference
