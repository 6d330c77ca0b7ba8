#include "cli/output/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/text.h"

namespace varve::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::unexpected<Error> output_failed() {
  // A reader such as `head` has had enough.
  if (errno == EPIPE) return fail(Code::kCancelled, {});
  return fail(Code::kIo, std::generic_category().message(errno), "standard output");
}

bool put(std::FILE* stream, std::string_view text) {
  return text.empty() || std::fwrite(text.data(), 1, text.size(), stream) == text.size();
}

}  // namespace

bool output_is_terminal() {
  static const bool terminal = isatty(STDOUT_FILENO) != 0;
  return terminal;
}

Status write_out(std::string_view text) {
  if (output_is_terminal() ? put(stdout, printable(text, "\n")) : put(stdout, text)) return {};
  return output_failed();
}

Status flush_out() {
  if (std::fflush(stdout) != 0) return output_failed();
  if (std::ferror(stdout) != 0) return fail(Code::kIo, "a write failed", "standard output");
  return {};
}

void tell(std::string_view message) {
  // Keeps the order where both streams go to one place. A failure shows in ferror.
  static_cast<void>(std::fflush(stdout));
  put(stderr, printable(message, "\n") + '\n');
}

void complain(const Error& error) {
  if (!error.cause.empty()) tell("varve: " + printable(error.message()));
}

ProgressBar::ProgressBar(bool beside_data)
    : enabled_(isatty(STDERR_FILENO) != 0 && !(beside_data && output_is_terminal())) {}

ProgressBar::~ProgressBar() {
  if (!shown_.empty()) put(stderr, kEraseLine);
}

void ProgressBar::show(double fraction, std::string_view label) {
  if (!enabled_) return;
  const int percent = static_cast<int>(std::clamp(fraction, 0.0, 1.0) * 100);
  const std::string bar(static_cast<std::size_t>(percent / 4), '#');
  // Cut short, since a line that wraps cannot be erased.
  std::string line =
      fmt::format("{}[{:<25}] {}% {:.40}", kEraseLine, bar, percent, printable(label));
  if (line == shown_) return;
  shown_ = std::move(line);
  put(stderr, shown_);
}

}  // namespace varve::cli
