#include "cli/client/line_editor.h"

#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <cstdio>

#include "cli/interrupt.h"
#include "cli/output/output.h"
#include "edn/syntax.h"

namespace varve::cli {
namespace {

constexpr int kHistoryEntries = 1000;

// libedit drops the characters that the locale lacks, and EDN is always UTF-8.
editline* start_editor() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread depends on the locale
  static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));
  return el_init("varve", stdin, output_is_terminal() ? stdout : stderr, stderr);
}

std::string_view last_word(std::string_view text) {
  const auto boundary = std::find_if(text.rbegin(), text.rend(), edn::ends_token);
  return {boundary.base(), text.end()};
}

// Of sorted words.
std::string common_prefix(const std::vector<std::string>& words) {
  const std::string& first = words.front();
  const std::string_view shared(first.begin(), std::ranges::mismatch(first, words.back()).in1);
  return first.substr(0, edn::valid_utf8_prefix(shared));
}

}  // namespace

LineEditor::LineEditor(std::string history_file, Vocabulary vocabulary)
    : history_file_(std::move(history_file)),
      vocabulary_(std::move(vocabulary)),
      history_(history_init()),
      editor_(start_editor()) {
  HistEvent event{};
  history(history_, &event, H_SETSIZE, kHistoryEntries);
  history(history_, &event, H_SETUNIQUE, 1);
  if (!history_file_.empty()) history(history_, &event, H_LOAD, history_file_.c_str());
  el_set(editor_, EL_CLIENTDATA, this);
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_SIGNAL, 1);
  el_set(editor_, EL_PROMPT, prompt_of);
  el_set(editor_, EL_HIST, history, history_);
  el_wset(editor_, EL_ADDFN, L"complete", L"Complete a word", on_tab);  // el_set leaks these
  el_set(editor_, EL_BIND, "^I", "complete", nullptr);
  el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_source(editor_, nullptr);
}

LineEditor::~LineEditor() {
  el_end(editor_);
  history_end(history_);
}

Result<std::optional<std::string>> LineEditor::read(std::string prompt) {
  prompt_ = std::move(prompt);
  const Interrupt interrupt;
  int size = 0;
  const char* line = el_gets(editor_, &size);
  if (line == nullptr) tell("");
  VARVE_TRY(interrupt.check());
  return line == nullptr ? std::nullopt : std::optional<std::string>(line);
}

void LineEditor::remember(const std::string& entry) {
  HistEvent event{};
  history(history_, &event, H_ENTER, entry.c_str());
  if (!history_file_.empty()) history(history_, &event, H_SAVE, history_file_.c_str());
}

LineEditor& LineEditor::owner(editline* editor) {
  void* data = nullptr;
  el_get(editor, EL_CLIENTDATA, &data);
  return *static_cast<LineEditor*>(data);
}

char* LineEditor::prompt_of(editline* editor) { return owner(editor).prompt_.data(); }

unsigned char LineEditor::on_tab(editline* editor, int /*key*/) { return owner(editor).complete(); }

unsigned char LineEditor::complete() {
  const LineInfo* line = el_line(editor_);
  const std::string word(last_word({line->buffer, line->cursor}));
  // Pasted text may be indented with tabs.
  if (word.empty()) return el_insertstr(editor_, " ") == 0 ? CC_REFRESH : CC_ERROR;

  std::vector<std::string> matches = vocabulary_();
  std::erase_if(matches, [&](const std::string& match) { return !match.starts_with(word); });
  std::ranges::sort(matches);
  matches.erase(std::ranges::unique(matches).begin(), matches.end());
  if (matches.empty()) return CC_REFRESH_BEEP;

  const std::string completed =
      matches.size() == 1 ? matches.front() + ' ' : common_prefix(matches);
  if (completed.size() > word.size()) {
    return el_insertstr(editor_, completed.substr(word.size()).c_str()) == 0 ? CC_REFRESH
                                                                             : CC_ERROR;
  }
  std::string list = "\n";
  for (const std::string& match : matches) list += match + "  ";
  tell(list);
  return CC_REDISPLAY;
}

}  // namespace varve::cli
