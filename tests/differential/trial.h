#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace varve::test {

// What trials have covered.
struct Tally {
  int transactions = 0;
  int refusals = 0;
  int questions = 0;  // those that the reference could answer
  int unanswerable = 0;
  int empty_answers = 0;
  // Uses in a committed transaction, or in a query that found something.
  std::map<std::string, int> features;
};

// Gives one seed's schema, history and queries to the product and to the reference. Returns the
// first disagreement as a small scenario that reproduces it, or nothing.
std::string run_trial(std::uint64_t seed, Tally& tally);

}  // namespace varve::test
