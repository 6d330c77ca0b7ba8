#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

struct editline;
struct history;

namespace varve::cli {

// Reads lines from the terminal, with editing, history and completion.
class LineEditor {
 public:
  // Every word that Tab may complete.
  using Vocabulary = std::function<std::vector<std::string>()>;

  // With an empty `history_file`, history is not kept.
  LineEditor(std::string history_file, Vocabulary vocabulary);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  // A line with its end. Nothing at the end of the input, and Code::kCancelled for Ctrl-C.
  Result<std::optional<std::string>> read(std::string prompt);
  void remember(const std::string& entry);

 private:
  static LineEditor& owner(editline* editor);
  static char* prompt_of(editline* editor);
  static unsigned char on_tab(editline* editor, int key);
  unsigned char complete();

  std::string history_file_;
  Vocabulary vocabulary_;
  std::string prompt_;
  struct history* history_;
  editline* editor_;
};

}  // namespace varve::cli
