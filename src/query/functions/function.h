#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "query/data/budget.h"
#include "query/data/stored.h"

namespace re2 {
class RE2;
}

namespace varve::query {

using Args = std::span<const ValueView>;

// What one call in a query keeps from row to row.
struct CallState {
  Budget& budget;
  const Db* db = nullptr;  // for a function that takes a source
  std::optional<Cursors> cursors;
  std::shared_ptr<const re2::RE2> regex;  // the last one used
};

// Which outcomes of comparing two values satisfy a predicate.
struct Comparison {
  bool less = false;
  bool equal = false;
  bool greater = false;
};

// A built-in function or predicate. Equal arguments give equal results. Arguments that it cannot
// take give Code::kInvalid, with a cause that the caller completes with the call and its place.
struct Function {
  static constexpr std::size_t kAny = SIZE_MAX;

  std::string_view name;
  std::size_t least = 0;  // arguments, without the source
  std::size_t most = 0;
  Result<Value> (*apply)(Args args, CallState& state) = nullptr;
  bool takes_source = false;
  std::optional<Comparison> comparison;  // lets the planner and executor take short cuts
};

// Null if unknown. Clojure's namespaces may be spelled out.
const Function* find_function(std::string_view name);
// Gives its argument, like `identity`, but a nil from it binds instead of dropping the row.
const Function& same_value();

std::span<const Function> core_functions();
std::span<const Function> number_functions();
std::span<const Function> string_functions();
std::span<const Function> regex_functions();
std::span<const Function> time_functions();

inline Value truth(bool b) { return Value(ValueView::boolean(b)); }
inline Value long_value(std::int64_t n) { return Value(ValueView::integer(n)); }
inline bool is_truthy(ValueView value) {
  return !value.is_nil() && value != ValueView::boolean(false);
}

// "`value` is not `wanted`"
std::unexpected<Error> wrong_argument(ValueView value, std::string_view wanted);
Result<std::int64_t> long_argument(ValueView value);
Result<std::string_view> string_argument(ValueView value);
// Refuses to make a value of `bytes` if that is past the limit.
Status check_value_size(std::size_t bytes, const CallState& state);

}  // namespace varve::query
