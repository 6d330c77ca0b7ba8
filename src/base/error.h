#pragma once

#include <string>
#include <utility>

#include "varve/error.h"

namespace varve {

[[nodiscard, gnu::cold]] std::unexpected<Error> fail(Code code, std::string cause,
                                                     std::string place = {},
                                                     std::string remedy = {});

[[noreturn, gnu::cold]] void check_failed(const char* condition, const char* file, int line);

}  // namespace varve

// Stops the process when one of our own invariants is broken. Never for bad input.
#define VARVE_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::varve::check_failed(#condition, __FILE__, __LINE__))

// Returns the error of a failed Result or Status from the enclosing function.
#define VARVE_TRY(expression)                                       \
  do {                                                              \
    if (auto varve_tried = (expression); !varve_tried) [[unlikely]] \
      return std::unexpected(std::move(varve_tried).error());       \
  } while (false)

// As VARVE_TRY, keeping the value: `VARVE_ASSIGN(auto file, fs.open(path));`.
#define VARVE_ASSIGN(target, expression) \
  VARVE_ASSIGN_VIA(VARVE_JOIN(varve_result_, __COUNTER__), target, expression)

#define VARVE_ASSIGN_VIA(result, target, expression)   \
  auto result = (expression);                          \
  if (!(result)) [[unlikely]]                          \
    return std::unexpected(std::move(result).error()); \
  target = *std::move(result)

#define VARVE_JOIN(a, b) VARVE_JOIN_EXPANDED(a, b)
#define VARVE_JOIN_EXPANDED(a, b) a##b
