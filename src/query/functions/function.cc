#include "query/functions/function.h"

#include <fmt/core.h>

#include <array>
#include <unordered_map>
#include <utility>

#include "model/convert.h"

namespace varve::query {
namespace {

// The Java methods that queries written for Datomic call, and the functions that do the same.
constexpr auto kMethods = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".startsWith", "starts-with?"},
    {".endsWith", "ends-with?"},
    {".contains", "includes?"},
    {".toLowerCase", "lower-case"},
    {".toUpperCase", "upper-case"},
    {".getTime", "inst-ms"},
    {".before", "<"},
    {".after", ">"},
});

}  // namespace

const Function* find_function(std::string_view name) {
  static const auto functions = [] {
    std::unordered_map<std::string_view, const Function*> all;
    for (const auto group : {core_functions(), number_functions(), string_functions(),
                             regex_functions(), time_functions()}) {
      for (const Function& function : group) all.emplace(function.name, &function);
    }
    for (const auto& [method, name] : kMethods) all.emplace(method, all.at(name));
    return all;
  }();
  for (const std::string_view prefix :
       {"clojure.core/", "clojure.string/", "str/", "Math/", "datomic.api/"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}

const Function& same_value() {
  static const Function function = *find_function("identity");
  return function;
}

std::unexpected<Error> wrong_argument(ValueView value, std::string_view wanted) {
  return fail(Code::kInvalid, fmt::format("{} is not {}", excerpt(value), wanted));
}

Result<std::int64_t> long_argument(ValueView value) {
  if (value.type() != ValueType::kLong) return wrong_argument(value, "a long");
  return value.word();
}

Result<std::string_view> string_argument(ValueView value) {
  if (value.type() != ValueType::kString) return wrong_argument(value, "a string");
  return value.text();
}

Status check_value_size(std::size_t bytes, const CallState& state) {
  const std::size_t most = state.budget.limits().max_value_bytes;
  if (bytes <= most) return {};
  return fail(Code::kLimit, fmt::format("the result is larger than {} bytes", most), {},
              "raise --max-value-bytes");
}

}  // namespace varve::query
