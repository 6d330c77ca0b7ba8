#pragma once

#include <string>

#include "base/error.h"
#include "edn/form.h"
#include "model/schema.h"

namespace varve::service {

// Turns what read_json gave into the forms that it means, given where it stands. It looks at the
// schema and never at the data, so the same JSON gives the same forms whenever it is sent.
//
// Anywhere, an object such as {"#inst": "2026-03-01"} or {"#edn": ":a"} states its own type.
class Coercion {
 public:
  Coercion(const Schema& schema, std::size_t max_nesting)
      : schema_(schema), max_nesting_(max_nesting) {}

  // An array of maps and lists. Only here does a plain string name an entity, as a tempid.
  [[nodiscard]] Result<edn::Form> transaction(const edn::Form& json) const;
  // One value of the attribute; nil for null.
  [[nodiscard]] Result<edn::Form> value(const Attribute& attribute, const edn::Form& json) const;
  // An id, an ident or a lookup ref.
  [[nodiscard]] Result<edn::Form> entity(const edn::Form& json) const;
  // An array, in which a string that begins with a colon is a keyword.
  [[nodiscard]] Result<edn::Form> pull_pattern(const edn::Form& json) const;
  // Where no type is known: strings stay strings, and fractions become doubles.
  [[nodiscard]] Result<edn::Form> untyped(const edn::Form& json) const;

 private:
  [[nodiscard]] Result<edn::Form> stated(const edn::Form& json) const;
  [[nodiscard]] Result<edn::Form> tuple(const Attribute& attribute, const edn::Form& json) const;
  [[nodiscard]] Result<edn::Form> written_entity(const edn::Form& json) const;
  [[nodiscard]] Result<edn::Form> written_value(const Attribute& attribute,
                                                const edn::Form& json) const;
  [[nodiscard]] Result<edn::Form> list_form(const edn::Form& json) const;
  [[nodiscard]] Result<edn::Form> map_form(const edn::Form& json) const;
  [[nodiscard]] Result<edn::Form> map_entry(const std::string& name, const edn::Form& json) const;
  [[nodiscard]] bool is_one_array(const Attribute& attribute, const edn::Form& json) const;

  const Schema& schema_;
  std::size_t max_nesting_;
};

// Whether it is an object that states its own type.
bool states_its_type(const edn::Form& json);

}  // namespace varve::service
