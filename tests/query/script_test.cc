// Runs tests/query/scripts/*.txt, whose commands are:
//   schema           a vector of attributes, for a new database
//   transact         a vector of forms
//   query VIEW...    a query and its arguments; each view (see view_of) is a source
//   explain VIEW...  likewise

#include "support/script.h"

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

Result<std::string> show_answer(const Form& query, const Inputs& inputs, const Tuning& tuning) {
  VARVE_ASSIGN(Answer found, answer(query, inputs, kTwoThreads, tuning));
  if (found.is_single()) return edn::print(found.items.empty() ? Form() : found.items[0]) + "\n";
  if (!edn::print(query).contains(":order-by")) std::ranges::sort(found.items);
  return edn::print(Form::vector(found.items)) + "\n";
}

class ScriptPlayer {
 public:
  explicit ScriptPlayer(Layout layout) : layout_(layout) {}

  std::optional<std::string> play(const test::ScriptBlock& block) {
    const std::vector<Form> command = must(edn::read_all(block.command));
    const std::vector<Form> forms = must(edn::read_all(block.forms));
    if (command[0].is_symbol("schema")) {
      db_ = std::make_unique<TestDb>(forms[0]);
    } else if (command[0].is_symbol("transact")) {
      must(transact(*db_, forms[0], layout_));
    } else if (!command[0].is_symbol("explain") || layout_ == Layout::kInMemory) {
      return ask(command, forms);  // estimates may differ with the layout
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::string ask(std::span<const Form> command, std::span<const Form> forms) const {
    std::vector<Db> sources;
    for (const Form& view : command.subspan(1)) sources.push_back(view_of(db_->db(), view));
    if (sources.empty()) sources.push_back(db_->db());
    const Inputs inputs{sources, forms.subspan(1)};
    const auto attempt = [&](const Form& query, const Tuning& tuning = {}) {
      return command[0].is_symbol("explain") ? explain(query, inputs, {})
                                             : show_answer(query, inputs, tuning);
    };
    const Result<std::string> result = attempt(forms[0]);
    EXPECT_EQ(attempt(forms[0], kAsIfLarge).value_or("error"), result.value_or("error"))
        << "as if large: " << edn::print(forms[0]);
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
  test::expect_scripts_hold<ScriptPlayer>("tests/query/scripts", kLayouts);
}

}  // namespace
}  // namespace varve::query
