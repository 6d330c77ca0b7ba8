#pragma once

#include <string_view>

#include "base/error.h"

// Standard output carries data, and standard error everything else. Threads: one at a time.
namespace varve::cli {

// Buffered. A terminal gets control characters as escapes.
Status write_out(std::string_view text);
Status flush_out();

// Writes a line to standard error.
void tell(std::string_view message);
// Tells of an error, unless it has no cause: that one needs no telling, or has had it.
void complain(const Error& error);

bool output_is_terminal();

// A bar on standard error, if that is a terminal which the data does not go to.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `fraction` runs from 0 to 1.
  void show(double fraction);

 private:
  bool enabled_;
  int percent_ = -1;
};

}  // namespace varve::cli
