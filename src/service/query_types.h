#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/db.h"
#include "edn/form.h"

namespace varve::service {

// The parts of a query that say what it takes and gives. They are empty if it is malformed.
struct QueryOutline {
  explicit QueryOutline(const edn::Form& query);

  std::span<const edn::Form> find;
  std::span<const edn::Form> in;
  std::span<const edn::Form> where;
  // By variable, the inputs that are known to be keywords, and so may name an attribute.
  std::map<std::string, edn::Form> input_names;
};

// What a query's clauses tell of its variables' types. It takes any forms, and refuses none: that
// is left to the query. Ownership: the databases, of which there is at least one, must outlive it.
class QueryTypes {
 public:
  enum class Evidence : std::uint8_t {
    kPatterns,     // only what decides a variable's values
    kComparisons,  // also what it is compared with, and the functions that take it
  };

  struct Type {
    const Schema* schema = nullptr;
    const Attribute* attribute = nullptr;  // a nameless one if only its type is known
  };

  QueryTypes(const QueryOutline& query, const edn::Form& rules, std::span<const Db> sources,
             Evidence evidence);

  // Nothing if the clauses do not say, or disagree.
  [[nodiscard]] std::optional<Type> of(const edn::Form& variable) const;
  // The same for an element of :find.
  [[nodiscard]] std::optional<ValueType> of_column(const edn::Form& element) const;

 private:
  // Variables that have one type form a tree, whose root holds it.
  struct Node {
    std::size_t parent = 0;
    std::size_t size = 1;
    std::optional<Type> type;
    bool mixed = false;
  };

  // What `tuple` or `untuple` has at one place of a tuple.
  struct TuplePart {
    std::size_t tuple = 0;
    std::size_t place = 0;
    std::size_t part = 0;
  };

  // For each of a rule's parameters, a variable that stands there in a head or in a call.
  using Places = std::map<std::size_t, std::size_t>;

  void read_rule(const edn::Form& rule);
  void read_clause(const edn::Form& clause);
  void read_pattern(std::span<const edn::Form> terms, const Schema* schema);
  void read_call(std::span<const edn::Form> call, const edn::Form* result);
  void pass(Places& rule, std::size_t place, const edn::Form& variable);
  void settle_tuples();

  [[nodiscard]] std::optional<Type> attribute_type(const edn::Form& name,
                                                   const Schema* schema) const;
  [[nodiscard]] std::size_t root_of(std::size_t node) const;
  std::size_t node_of(const edn::Form& term);
  void settle(std::size_t node, const std::optional<Type>& type);
  void note(const edn::Form& term, ValueType type);
  void link(std::size_t one, std::size_t other);

  std::span<const Db> dbs_;
  Evidence evidence_;
  std::map<std::string, const Schema*> schemas_;  // by source; null for a collection
  std::size_t scope_ = 0;                         // 0 for :where, then one for each rule
  std::map<std::string, std::size_t> names_;
  std::map<std::string, Places> rules_;
  std::vector<Node> nodes_;
  std::map<std::string, edn::Form> input_names_;
  std::vector<TuplePart> tuple_parts_;
};

}  // namespace varve::service
