#include "sink/last_words.h"

#include <fmt/core.h>

#include <utility>

#include "edn/syntax.h"
#include "sink/json.h"

namespace varve::sink {
namespace {

constexpr std::size_t kLongestLine = 64 * kKiB;
constexpr std::size_t kLongestWords = 2 * kKiB;

std::string text_of(const Json& json) { return json.is_string() ? json.get<std::string>() : ""; }

}  // namespace

void LastWords::hear(std::string_view text) {
  while (true) {
    const std::size_t end = text.find('\n');
    line_.append(text.substr(0, std::min(end, kLongestLine - line_.size())));
    if (end == std::string_view::npos) return;
    end_line();
    text.remove_prefix(end + 1);
  }
}

void LastWords::end_line() {
  std::string words = std::exchange(line_, {});
  if (words.find_first_not_of(" \t\r") == std::string::npos) return;
  // A Go program's panic is followed by its stack.
  bool grave = words.starts_with("panic: ");
  bool permanent = false;
  if (const Json log = parse_json(words); log.contains("msg") || log.contains("message")) {
    const Json& fields = log.contains("fields") ? member(log, "fields") : log;
    const std::string level = text_of(member(log, "level"));
    const std::string detail = text_of(member(fields, "error"));
    words = text_of(member(log, "msg")) + text_of(member(log, "message"));
    if (!detail.empty()) words += ": " + detail;
    grave = level == "error" || level == "fatal" || level == "panic";
    permanent = member(fields, "permanent") == true;
  }
  if (grave_ && !grave) return;
  words.resize(edn::utf8_start(words, kLongestWords).size());
  words_ = std::move(words);
  grave_ = grave;
  permanent_ = permanent;
}

Error LastWords::error(std::string_view ending) {
  end_line();
  if (permanent_) return {.code = Code::kConflict, .cause = words_};
  return {.code = Code::kUnavailable,
          .cause = fmt::format("the connector {}{}{}", ending, words_.empty() ? "" : ": ", words_)};
}

}  // namespace varve::sink
