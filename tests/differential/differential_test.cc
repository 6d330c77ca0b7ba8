// Random schemas, histories and queries, compared with the naive database in reference/.
// VARVE_SEEDS sets how many seeds run, and VARVE_FIRST_SEED the first.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/logging.h"
#include "differential/trial.h"

namespace varve::test {
namespace {

constexpr std::uint64_t kDefaultSeeds = 200;
constexpr int kMaxFailures = 5;

// clang-format off
constexpr std::array kFeatures = {
    "boolean", "long", "double", "instant", "uuid", "keyword", "string", "bytes", "ref", "bigint",
    "bigdec", "tuple", ":db/cardinality :db.cardinality/many", ":db/unique :db.unique/identity",
    ":db/unique :db.unique/value", ":db/isComponent true", ":db/index true", ":db/noHistory true",

    "attribute added", "index added", "uniqueness added", "cardinality changed", "retract",
    "retract without value", "retractEntity", "reassert", "upsert", "cas", "metadata", "nested map",
    "reverse key", "tempid as value", "lookup ref in a transaction", 

    "index", "merge", "checkpoint", "gc", "fork", "reopen", "power loss",

    "current", "as-of", "since", "history", "second source", "scalar input", "tuple input",
    "collection input", "relation input",

    "constant", "blank", "repeated variable", "variable attribute", "tx position", "added position",
    "lookup ref in a query", "predicate", "function", "function into a bound variable", "missing?",
    "range", "get-else", "get-some", "not", "not-join", "or", "or-join",

    "rule", "required binding", "left recursion", "right recursion", "double recursion",
    "mutual recursion", "swapped recursion", "counting recursion", "recursion inside or",
    "same generation", "recursion by sets", "recursion by rows",

    "count", "count-distinct", "distinct", "sum", "avg", "median", "variance", "stddev", "min",
    "max", "min 2", "max 3", "sample 2", ":with", "find tuple", "find collection", "find scalar",
    ":order-by", ":limit", ":offset", "pull", "nested pull", "reverse pull", "recursive pull",
    "pull options"};
// clang-format on

std::uint64_t setting(const char* name, std::uint64_t fallback) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? fallback : std::stoull(text);
}

std::string replay_hint;

// So that a crash names its seed too.
void print_hint(int signal) {
  std::ignore = write(STDERR_FILENO, replay_hint.data(), replay_hint.size());
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

void expect_wide_coverage(Tally tally) {
  EXPECT_GT(tally.refusals, tally.transactions / 50);
  EXPECT_LT(tally.refusals, tally.transactions / 2);
  EXPECT_LT(tally.empty_answers, tally.questions * 6 / 10);
  EXPECT_LT(tally.unanswerable, tally.questions / 10);
  for (const char* feature : kFeatures) EXPECT_GE(tally.features[feature], 3) << feature;
}

TEST(Differential, AgreesWithTheReference) {
  const std::uint64_t first = setting("VARVE_FIRST_SEED", 1);
  const std::uint64_t seeds = setting("VARVE_SEEDS", kDefaultSeeds);
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE}) std::ignore = std::signal(signal, print_hint);
  set_log_level(Severity::kError);  // an engine warns when it loses power
  Tally tally;
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + seeds && failures < kMaxFailures; ++seed) {
    replay_hint = fmt::format("Replay with VARVE_FIRST_SEED={} VARVE_SEEDS=1\n", seed);
    const std::string fault = run_trial(seed, tally);
    if (fault.empty()) continue;
    ++failures;
    ADD_FAILURE() << replay_hint << fault;
  }
  fmt::print("{} transactions ({} refused), {} queries ({} empty), {} more left unanswered\n",
             tally.transactions, tally.refusals, tally.questions, tally.empty_answers,
             tally.unanswerable);
  if (failures == 0 && seeds >= kDefaultSeeds) expect_wide_coverage(tally);
}

}  // namespace
}  // namespace varve::test
