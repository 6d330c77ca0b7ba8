#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/db.h"
#include "service/service.h"

// A query whose inputs and results are to be typed for a client that has only JSON's types.
namespace varve::service {

enum class Notation : std::uint8_t { kJson, kEdn };

// A form that is already parsed, to be passed on.
Source source_of(const edn::Form& form, std::string origin);

// Ownership: the databases, one for each of the query's sources, must outlive it.
class TypedQuery {
 public:
  // `args` in JSON are as read_json gave them. Each takes the type that the query's clauses imply
  // for it. Rules and pull patterns may then be strings of EDN.
  static Result<TypedQuery> read(Source query, std::span<const edn::Form> args, Notation notation,
                                 std::span<const Db> dbs, const Limits& limits);

  // Without its sources.
  [[nodiscard]] const Query& query() const { return query_; }
  // Nothing for a column whose type the clauses do not decide.
  [[nodiscard]] std::vector<std::optional<ValueType>> column_types(
      const query::Header& header) const;

 private:
  Query query_;
  edn::Form form_;
  edn::Form rules_;
  std::span<const Db> dbs_;
};

}  // namespace varve::service
