#include "cli/completion.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "cli/command.h"

namespace varve::cli {
namespace {

constexpr std::string_view kCompleteWords = "words\n";

bool is_option_word(std::string_view word) { return word.size() > 1 && word.starts_with('-'); }

std::string candidate(std::string_view begun, std::string_view word, std::string_view help = {}) {
  return word.starts_with(begun) ? std::string(word) + '\t' + std::string(help) + '\n' : "";
}

// The values of a help that is only a list of them, as "Text: a (the default), b or c" is.
std::vector<std::string> choices_in(std::string_view help) {
  if (const std::size_t colon = help.find(": "); colon != std::string_view::npos) {
    help.remove_prefix(colon + 2);
  }
  std::string list(help);
  for (std::size_t open = 0; (open = list.find(" (")) != std::string::npos;) {
    list.erase(open, std::min(list.find(')', open), list.size()) + 1 - open);
  }
  const std::size_t last = list.find(" or ");
  if (last == std::string::npos) return {};
  list.replace(last, 4, ", ");

  std::vector<std::string> choices;
  for (std::size_t from = 0; from < list.size(); from += choices.back().size() + 2) {
    choices.push_back(list.substr(from, list.find(", ", from) - from));
    if (choices.back().find_first_not_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos) {
      return {};
    }
  }
  return choices;
}

std::string complete_value(const Parameter* parameter, std::string_view begun) {
  std::string answer(kCompleteWords);
  if (parameter == nullptr) return answer;
  const std::string_view kind = parameter->value.empty() ? parameter->name : parameter->value;
  if (kind == "FILE") return "files\n";
  if (kind == "DIR" || parameter->help.contains("s3://")) return "folders\n";
  for (const std::string& choice : choices_in(parameter->help)) answer += candidate(begun, choice);
  return answer;
}

// Reads the finished words of a command line, to know what comes next.
class LineSoFar {
 public:
  void read(std::string_view word) {
    if (!awaited_.empty()) {
      awaited_ = {};
    } else if (word == "--") {
      options_ended_ = true;
    } else if (!options_ended_ && is_option_word(word)) {
      const Parameter* found = option(word);
      if (found != nullptr && found->use != Parameter::Use::kFlag) awaited_ = word;
    } else if (command_) {
      ++arguments_;
    } else if (!path_.empty() || word != "help") {
      enter(word);
    }
  }

  std::string complete(std::string_view begun) {
    if (!awaited_.empty()) return complete_value(option(awaited_), begun);
    if (options_ended_ || !begun.starts_with('-')) {
      return command_ ? complete_value(next_argument(), begun) : complete_command(begun);
    }
    const std::size_t equals = begun.find('=');
    if (equals == std::string_view::npos) return complete_option(begun);
    return complete_value(option(begun.substr(0, equals)), begun.substr(equals + 1));
  }

 private:
  void enter(std::string_view word) {
    path_ += word;
    const auto found = std::ranges::find(listings_, path_, &Listing::name);
    path_ += ' ';
    if (found == listings_.end() || found->make == nullptr) return;
    command_ = found->make();
    parameters_ = command_->parameters();
  }

  // Before a command's name, the options are those that every client command has.
  const Parameter* option(std::string_view name) {
    if (!command_ && !any_client_) {
      any_client_ = std::ranges::find(listings_, "status", &Listing::name)->make();
      parameters_ = any_client_->parameters();
    }
    const auto found = std::ranges::find(parameters_, name, &Parameter::name);
    return found == parameters_.end() ? nullptr : &*found;
  }

  [[nodiscard]] const Parameter* next_argument() const {
    std::size_t passed = 0;
    for (const Parameter& parameter : parameters_) {
      if (is_option_word(parameter.name)) continue;
      if (passed++ == arguments_ || parameter.use == Parameter::Use::kRepeated) return &parameter;
    }
    return nullptr;
  }

  [[nodiscard]] std::string complete_command(std::string_view begun) const {
    std::string answer(kCompleteWords);
    for (const Listing& listing : listings_) {
      if (!listing.name.starts_with(path_)) continue;
      const std::string_view word = listing.name.substr(path_.size());
      if (!word.contains(' ')) answer += candidate(begun, word, listing.summary);
    }
    return answer;
  }

  [[nodiscard]] std::string complete_option(std::string_view begun) const {
    std::string answer = std::string(kCompleteWords) + candidate(begun, "--help", "Show the help");
    if (path_.empty()) answer += candidate(begun, "--version", "Show the version");
    if (!command_) return answer;
    for (const Parameter& parameter : parameters_) {
      answer += candidate(begun, parameter.name, parameter.help);
    }
    return answer;
  }

  std::vector<Listing> listings_ = listings();
  std::string path_;                  // the names so far, each with a space after it
  std::unique_ptr<Command> command_;  // null until they name one
  std::unique_ptr<Command> any_client_;
  Parameters parameters_;
  std::string_view awaited_;  // an option that still lacks its value
  std::size_t arguments_ = 0;
  bool options_ended_ = false;
};

}  // namespace

std::string completions(std::span<const std::string> words) {
  LineSoFar line;
  if (words.empty()) return line.complete({});
  for (const std::string& word : words.first(words.size() - 1)) line.read(word);
  return line.complete(words.back());
}

}  // namespace varve::cli
