#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "edn/composite.h"
#include "model/schema.h"
#include "service/service.h"
#include "tx/prepare.h"

namespace corium::v1 {
class DbViewSpec;
class TxReport;
}  // namespace corium::v1

// The fields of Corium's messages that are more than a form. See docs/protocol.md.
namespace varve::net {

// Builds a vector of forms or a datom list, whose count is known only at the end.
class ListEncoder {
 public:
  void add(const edn::Form& form);
  // A value of a type that Corium lacks becomes a string.
  void add(const Datom& datom);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t bytes() { return items_.bytes().size(); }

  // Each leaves it empty.
  std::string take_vector();
  std::string take_datom_list();

 private:
  void add_value(ValueView value);
  std::string take(std::string header);

  edn::Encoder items_;
  std::size_t count_ = 0;
};

std::string datom_list(const Datoms& datoms);
std::string schema_table(const Schema& schema);
std::string tempid_map(const tx::Tempids& tempids);
void to_wire(const Transaction& transaction, corium::v1::TxReport& report);

service::View from_wire(const corium::v1::DbViewSpec& spec);
service::Source composite_source(std::string bytes, std::string origin);
// For a field that holds a vector: a client that leaves it unset means an empty one.
service::Source composite_vector(std::string bytes, std::string origin);

// The nearest signed number.
std::int64_t saturate(std::uint64_t n);

}  // namespace varve::net
