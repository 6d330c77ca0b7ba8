#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "base/error.h"

namespace varve::test {

// The value of a result that must have succeeded. A failure ends the test with its message.
template <typename V>
V must(Result<V> result) {
  if (!result) throw std::runtime_error(result.error().message());
  if constexpr (!std::is_void_v<V>) return *std::move(result);
}

// Passes if `result` failed with `code` and a message that contains `text`.
template <typename V>
testing::AssertionResult fails_with(const Result<V>& result, Code code, std::string_view text) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  const std::string message = result.error().message();
  if (result.error().code == code && message.contains(text)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << code_name(result.error().code) << ": " << message;
}

}  // namespace varve::test
