#include "cli/program.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <map>

#include "cli/command.h"
#include "cli/completion.h"
#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

constexpr Listing kProgram{"", "Varve, a database that keeps every version of its data",
                           "varve demo"};
// These may also come before a command's name.
constexpr std::array kEarlyOptions{"--server", "--data", "--token", "--tls-ca", "--format"};

// CLI11 reads a word such as "[a,b]" as a list of values, unless something follows the bracket.
bool is_bracketed(std::string_view word) {
  return word.starts_with('[') && word[word.find_last_not_of(' ')] == ']';
}
std::string shielded(const std::string& word) { return is_bracketed(word) ? word + ' ' : word; }
std::string unshielded(std::string word) {
  if (is_bracketed(word) && word.ends_with(' ')) word.pop_back();
  return word;
}

void declare(CLI::App& app, const Parameter& parameter) {
  const std::string name(parameter.name);
  std::string help(parameter.help);
  if (parameter.variable != nullptr) help += std::string(" [env: ") + parameter.variable + "]";
  CLI::Option* option =
      parameter.use == Parameter::Use::kFlag
          ? app.add_flag(name)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
          : app.add_option(name)->type_name(std::string(parameter.value));
  option->description(help)->group(std::string(parameter.section));
  option->required(parameter.use == Parameter::Use::kRequired);
  if (parameter.use != Parameter::Use::kRepeated) return;
  option->take_all();
  if (option->get_positional()) option->expected(0, -1)->allow_extra_args();
}

class CommandLine {
 public:
  CommandLine() {
    root_.name("varve")->set_version_flag("--version", "varve " VARVE_VERSION, "Show the version");
    root_.set_help_flag("-h,--help", "Show this help");
    root_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    root_.get_formatter()->label("Positionals", "Arguments");
    root_.get_formatter()->label("REQUIRED", "");
    describe(root_, kProgram);
    for (const Listing& listing : listings()) {
      const std::size_t space = listing.name.find(' ');
      CLI::App& parent =
          space == std::string_view::npos ? root_ : *nodes_.at(listing.name.substr(0, space)).app;
      describe(*parent.add_subcommand(std::string(listing.name.substr(space + 1))), listing);
    }
  }

  // The command with its parameters set; null if help or the version was all that was asked for.
  Result<Command*> parse(std::vector<std::string> words) {
    if (!words.empty() && words.front() == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    std::ranges::transform(words, words.begin(), shielded);
    std::ranges::reverse(words);
    std::string complaint;
    std::string answer;
    try {
      root_.parse(words);
    } catch (const CLI::CallForHelp&) {
      answer = chosen().app->help(path(chosen().app->get_parent()));
    } catch (const CLI::CallForVersion& version) {
      answer = std::string(version.what()) + '\n';
    } catch (const CLI::ParseError& error) {
      complaint = error.what();
    }
    VARVE_TRY(refuse_unknown_words());
    if (!complaint.empty()) return misuse(complaint);
    if (answer.empty()) return bind(chosen());
    VARVE_TRY(write_out(answer));
    return nullptr;
  }

 private:
  struct Node {
    CLI::App* app = nullptr;
    std::unique_ptr<Command> command;
    Parameters parameters;
  };

  void describe(CLI::App& app, const Listing& listing) {
    app.description(std::string(listing.summary))->group("Commands");
    app.footer("Example:\n  " + std::string(listing.example));
    app.require_subcommand(0, 1)->allow_extras();
    Node& node = nodes_[listing.name] = {&app};
    if (listing.make == nullptr) {
      for (const char* name : kEarlyOptions) app.add_option(name)->group("");
      return;
    }
    node.command = listing.make();
    node.parameters = node.command->parameters();
    for (const Parameter& parameter : node.parameters) declare(app, parameter);
  }

  // The innermost command or group that was named.
  [[nodiscard]] const Node& chosen() const {
    const Node* found = &nodes_.at("");
    for (const auto& [name, node] : nodes_) {
      if (node.app->parsed()) found = &node;
    }
    return *found;
  }

  static std::string path(const CLI::App* app) {
    if (app == nullptr) return {};
    const std::string above = path(app->get_parent());
    return above.empty() ? app->get_name() : above + ' ' + app->get_name();
  }

  [[nodiscard]] std::unexpected<Error> misuse(std::string cause) const {
    return fail(Code::kInvalid, std::move(cause), {}, "see `" + path(chosen().app) + " --help`");
  }

  [[nodiscard]] Status refuse_unknown_words() const {
    for (const std::string& word : root_.remaining(true)) {
      if (word == "--") continue;
      const std::string shown = quote(unshielded(word));
      if (word.size() > 1 && word.starts_with('-')) return misuse("there is no option " + shown);
      return misuse(chosen().command ? shown + " is one argument too many"
                                     : "there is no command " + shown);
    }
    return {};
  }

  // What was given for `name`, before or after the command.
  static std::vector<std::string> given(const CLI::App* app, std::string_view name) {
    if (app == nullptr) return {};
    std::vector<std::string> values = given(app->get_parent(), name);
    if (const CLI::Option* option = app->get_option_no_throw(std::string(name))) {
      std::ranges::transform(option->results(), std::back_inserter(values), unshielded);
    }
    return values;
  }

  static Status set(const Parameter& parameter, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      VARVE_TRY(placed(parameter.set(value), parameter.name));
    }
    if (!values.empty() || parameter.variable == nullptr) return {};
    const std::string value = environment(parameter.variable);
    return value.empty() ? Status() : placed(parameter.set(value), parameter.variable);
  }

  [[nodiscard]] Result<Command*> bind(const Node& node) const {
    if (!node.command) {
      tell(node.app->help(path(node.app->get_parent())));
      return fail(Code::kInvalid, "name one of these commands");
    }
    for (const char* name : kEarlyOptions) {
      if (node.app->get_option_no_throw(name) == nullptr && !given(node.app, name).empty()) {
        return misuse(std::string(name) + " does not apply to this command");
      }
    }
    for (const Parameter& parameter : node.parameters) {
      VARVE_TRY(set(parameter, given(node.app, parameter.name)));
    }
    VARVE_TRY(node.command->validate());
    return node.command.get();
  }

  CLI::App root_;
  std::map<std::string_view, Node> nodes_;
};

}  // namespace

int run_program(std::vector<std::string> words) {
  if (!words.empty() && words.front() == kCompleteWord) {
    return write_out(completions(std::span(words).subspan(1))) && flush_out() ? 0 : 1;
  }
  CommandLine line;
  const Result<Command*> command = line.parse(std::move(words));
  if (!command) {
    complain(command.error());
    return command.error().code == Code::kInvalid ? 2 : 1;
  }
  Status status = *command == nullptr ? Status() : (*command)->run();
  if (status) status = flush_out();
  if (!status) complain(status.error());
  return status ? 0 : 1;
}

}  // namespace varve::cli
