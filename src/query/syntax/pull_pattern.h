#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/limits.h"
#include "db/db.h"
#include "edn/form.h"

namespace varve::query {

struct PullPattern;

// How to pull one attribute.
struct PullSpec {
  static constexpr std::size_t kDefaultLimit = 1000;

  const Attribute* attribute = nullptr;  // null for :db/id
  bool reverse = false;
  edn::Form key;
  std::size_t limit = kDefaultLimit;
  std::optional<edn::Form> fallback;
  std::unique_ptr<PullPattern> nested;
  std::optional<std::size_t> recursion;  // how often the enclosing pattern applies again
};

struct PullPattern {
  const edn::Form* form = nullptr;
  bool wildcard = false;
  std::vector<PullSpec> specs;  // no two have the same key
  std::size_t key_bytes = 0;    // that copies of those keys take, beyond a Form each
};

// The pattern points into `form` and into the schema of `db`.
Result<std::unique_ptr<PullPattern>> parse_pull_pattern(const Db& db, const edn::Form& form,
                                                        const Limits& limits);

}  // namespace varve::query
