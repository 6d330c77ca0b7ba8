#pragma once

#include <string>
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

// A bar on standard error, if that is a terminal.
class ProgressBar {
 public:
  // A bar `beside_data` stays hidden if the data goes to the terminal too.
  explicit ProgressBar(bool beside_data = true);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `fraction` runs from 0 to 1.
  void show(double fraction, std::string_view label = {});

 private:
  bool enabled_;
  std::string shown_;
};

}  // namespace varve::cli
