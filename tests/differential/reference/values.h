#pragma once

#include <compare>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "edn/form.h"

// The reference holds every value as the form that a query returns, so a ref is a plain long.
// It uses nothing of the product but EDN.
namespace varve::reference {

using edn::Form;
using edn::Kind;
using Forms = std::vector<Form>;

// The reference has no answer: it would take too long, or the semantics allow several.
struct Unanswerable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline bool is_variable(const Form& form) {
  return form.is(Kind::kSymbol) && form.text().starts_with('?');
}
inline bool is_source(const Form& form) {
  return form.is(Kind::kSymbol) && form.text().starts_with('$');
}

// The order of an index, for two values of one type.
bool sorts_before(const Form& a, const Form& b);

// The order of `<` and `=`: numbers of any type by size, with NaN unordered.
std::partial_ordering compare(const Form& a, const Form& b);

// A built-in predicate or function that reads no database.
Form call(const std::string& name, const Forms& args);

// `values` is not empty. `n` is the count in `(min n ?x)`, else nil.
Form aggregate(const std::string& name, const Form& n, Forms values);

}  // namespace varve::reference
