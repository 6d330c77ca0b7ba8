// Runs tests/query/scripts/*.txt. A script is blocks that blank lines separate: comments (#), a
// command, its forms, and after `----` what that gives.
//   schema           a vector of attributes, for a new database
//   transact         a vector of forms
//   query VIEW...    a query and its arguments; each view (see view_of) is a source
//   explain VIEW...  likewise
// With VARVE_REWRITE set, the scripts are rewritten to hold the actual results.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "query/harness.h"

namespace varve::query {
namespace {

using edn::Form;

// The query with its :where clauses rotated, and reversed too for odd `turns`.
Form reordered(const Form& query, std::size_t turns) {
  if (!query.is(edn::Kind::kVector)) return query;
  std::vector<Form> items(query.items().begin(), query.items().end());
  auto begin = std::ranges::find(items, Form::keyword("where"));
  if (begin == items.end()) return query;
  const auto end = std::find_if(++begin, items.end(),
                                [](const Form& form) { return form.is(edn::Kind::kKeyword); });
  if (begin != end)
    std::rotate(begin, begin + static_cast<std::ptrdiff_t>(turns / 2) % (end - begin), end);
  if (turns % 2 == 1) std::reverse(begin, end);
  return Form::vector(items);
}

Result<std::string> show_answer(const Form& query, const Inputs& inputs) {
  VARVE_ASSIGN(Answer found, answer(query, inputs));
  if (found.is_single()) return edn::print(found.items.empty() ? Form() : found.items[0]) + "\n";
  if (!edn::print(query).contains(":order-by")) std::ranges::sort(found.items);
  return edn::print(Form::vector(found.items)) + "\n";
}

class ScriptPlayer {
 public:
  explicit ScriptPlayer(Layout layout) : layout_(layout) {}

  // The script, with the actual results.
  std::string play(const std::string& script) {
    std::string out;
    for (std::size_t at = 0; at < script.size();) {
      const std::size_t end = std::min(script.find("\n\n", at), script.size() - 1) + 1;
      out += (at == 0 ? "" : "\n") + play_block(script.substr(at, end - at));
      at = end + 1;
    }
    return out;
  }

 private:
  std::string play_block(const std::string& block) {
    std::size_t start = 0;
    while (block[start] == '#') start = block.find('\n', start) + 1;
    const std::size_t body = block.find('\n', start) + 1;
    const std::size_t rule = block.find("----\n");
    const std::vector<Form> command = must(edn::read_all(block.substr(start, body - start)));
    const std::vector<Form> forms = must(edn::read_all(block.substr(body, rule - body)));
    if (command[0].is_symbol("schema")) {
      db_ = std::make_unique<TestDb>(forms[0]);
      return block;
    }
    if (command[0].is_symbol("transact")) {
      must(transact(*db_, forms[0], layout_));
      return block;
    }
    // Estimates may differ with the layout.
    if (command[0].is_symbol("explain") && layout_ != Layout::kInMemory) return block;
    return block.substr(0, rule) + "----\n" + ask(command, forms);
  }

  [[nodiscard]] std::string ask(std::span<const Form> command, std::span<const Form> forms) const {
    std::vector<Db> sources;
    for (const Form& view : command.subspan(1)) sources.push_back(view_of(db_->db(), view));
    if (sources.empty()) sources.push_back(db_->db());
    const Inputs inputs{sources, forms.subspan(1)};
    const auto attempt = [&](const Form& query) {
      return command[0].is_symbol("explain") ? explain(query, inputs, {})
                                             : show_answer(query, inputs);
    };
    const Result<std::string> result = attempt(forms[0]);
    for (std::size_t turns = 1; turns < 6; ++turns) {
      const Form other = reordered(forms[0], turns);
      EXPECT_EQ(attempt(other).value_or("error"), result.value_or("error")) << edn::print(other);
    }
    if (result) return *result;
    return fmt::format("{}: {}\n", code_name(result.error().code), result.error().message());
  }

  Layout layout_;
  std::unique_ptr<TestDb> db_;
};

TEST(Scripts, GiveTheResultsThatTheyHoldInAnyLayoutAndClauseOrder) {
  std::size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator("tests/query/scripts")) {
    SCOPED_TRACE(file.path());
    std::ifstream in(file.path());
    const std::string script(std::istreambuf_iterator<char>(in), {});
    for (const Layout layout : kLayouts) {
      EXPECT_EQ(ScriptPlayer(layout).play(script), script) << "layout " << static_cast<int>(layout);
    }
    if (std::getenv("VARVE_REWRITE") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      std::ofstream(file.path()) << ScriptPlayer(Layout::kInMemory).play(script);
    }
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace varve::query
