#pragma once

#include <span>
#include <string>
#include <vector>

#include "transfer/files/converter.h"
#include "transfer/files/survey.h"

namespace varve::transfer::files {

// What is known of a file as a whole, which settles what one column leaves open.
struct Habits {
  Habits(std::span<const Survey> surveys, char delimiter);

  char delimiter;
  unsigned ways = 0;  // the decimal marks and date orders that some column is known to use
};

// Two readings fit, and differ.
struct Doubt {
  Example example;
  std::string cause;
  std::string remedy;
};

struct Inference {
  Reading reading;
  // The survey cannot vouch that every cell is of the declared type: only converting them tells.
  bool unproven = false;
  bool has_gaps = false;  // besides absent cells
  std::vector<std::string> notes;
};

// `name` is the column's, and `file` places examples.
std::expected<Inference, Doubt> infer(const Survey& survey, const Habits& habits,
                                      const std::string& name, const RecordFile& file);

}  // namespace varve::transfer::files
