#include "cli/command.h"
#include "cli/output/output.h"
#include "cli/text.h"

namespace varve::embedded {
std::string_view bash_completion();
std::string_view zsh_completion();
std::string_view fish_completion();
}  // namespace varve::embedded

namespace varve::cli {
namespace {

Result<std::string_view> completion_script(std::string_view shell) {
  if (shell == "bash") return embedded::bash_completion();
  if (shell == "zsh") return embedded::zsh_completion();
  if (shell == "fish") return embedded::fish_completion();
  return fail(Code::kInvalid, "there is no completion for " + quote(shell), {},
              "use bash, zsh or fish");
}

class CompletionCommand final : public Command {
 public:
  Parameters parameters() override {
    return {{"SHELL", "", "bash, zsh or fish", into(script_, completion_script),
             Parameter::Use::kRequired}};
  }

  Status run() override { return write_out(script_); }

 private:
  std::string_view script_;
};

const Registration kCompletionCommand(
    {"completion", "Print a script with which a shell completes commands and options",
     "source <(varve completion bash)", make<CompletionCommand>});

}  // namespace
}  // namespace varve::cli
