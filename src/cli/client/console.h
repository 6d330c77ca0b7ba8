#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/client/client_command.h"
#include "edn/splitter.h"

namespace varve::cli {

// The console's language. A statement is the forms up to the first line end outside any form.
class Console {
 public:
  // `origin` is what errors call the input.
  Console(const Session& session, std::string database, std::string origin);

  // Takes a line with its end, and runs the statement if that completes one.
  Status feed(std::string_view line);
  // At the end of the input, which must not be inside a statement.
  Status finish();
  // Forgets an unfinished statement, and counts lines from 1 again.
  void restart();

  [[nodiscard]] bool in_statement() const { return splitter_.pending_bytes() > 0; }
  [[nodiscard]] bool has_quit() const { return quit_; }
  [[nodiscard]] std::string prompt() const;
  // The console's own words, and the database's idents.
  [[nodiscard]] std::vector<std::string> vocabulary() const;

 private:
  using Words = std::span<const service::Source>;
  struct Directive;
  static std::span<const Directive> directives();

  Status run(Words words);
  Status run_forms(Words words);
  Status transact(Words words);
  [[nodiscard]] service::Query query_of(Words words) const;

  Session session_;
  service::View view_;
  std::string origin_;
  edn::Splitter splitter_;
  std::vector<service::Source> statement_;
  bool quit_ = false;
};

}  // namespace varve::cli
