// Corium's conformance vectors and the reported faults, read from $VARVE_SHARED or ../shared.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "db/resolve.h"
#include "query/harness.h"

namespace varve::query {
namespace {

using edn::Form;
using edn::Kind;

std::filesystem::path shared_folder() {
  const char* given = std::getenv("VARVE_SHARED");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? given : "../shared";
}

class ConformanceVector {
 public:
  ConformanceVector(const Form& vector, Layout layout)
      : vector_(vector), db_(*vector.find("schema")) {
    for (const Form& forms : field("tx").items()) {
      for (const auto& [name, e] : must(transact(db_, rewritten(forms, false), layout)).tempids) {
        tempids_[name] = static_cast<std::int64_t>(e);
      }
    }
  }

  void check() const {
    const Result<Answer> actual = vector_.find("pull") != nullptr ? run_pull() : run_query();
    if (field("expect-error").as_boolean()) {
      EXPECT_FALSE(actual);
      return;
    }
    const Answer found = must(actual);
    const Form expected = rewritten(field("expected"), true);
    if (found.is_single()) {
      const Form item = found.items.empty() ? Form() : found.items[0];
      EXPECT_LE(found.items.size(), 1U);
      EXPECT_TRUE(item == expected) << edn::print(item) << " is not " << edn::print(expected);
    } else {
      EXPECT_EQ(print_sorted(found.items),
                print_sorted({expected.items().begin(), expected.items().end()}));
    }
  }

 private:
  [[nodiscard]] const Form& field(std::string_view name) const {
    static const Form absent;
    return vector_.find(name) != nullptr ? *vector_.find(name) : absent;
  }

  [[nodiscard]] Form rewritten(const Form& form, bool as_result) const {
    if (form.is_tagged("tempid")) {
      const Form id = Form::integer(tempids_.at(form.inner().text()));
      return as_result ? id : Form::tagged("eid", id);
    }
    if (form.is_tagged("tx") && as_result) {
      return Form::integer(static_cast<std::int64_t>(tx_entity(form.inner().as_long())));
    }
    if (form.items().empty() || form.is(Kind::kTagged)) return form;
    std::vector<Form> items;
    for (const Form& item : form.items()) items.push_back(rewritten(item, as_result));
    if (form.is(Kind::kMap)) return Form::map(items);
    if (form.is(Kind::kSet)) return Form::set(items);
    return form.is(Kind::kList) ? Form::list(items) : Form::vector(items);
  }

  [[nodiscard]] Result<Answer> run_query() const {
    std::vector<Db> sources = {view_of(db_.db(), field("view"))};
    for (const Form& view : field("extra-dbs").items()) sources.push_back(view_of(db_.db(), view));
    return answer(rewritten(field("query"), false),
                  {sources, rewritten(field("args"), false).items()});
  }

  [[nodiscard]] Result<Answer> run_pull() const {
    const Db db = view_of(db_.db(), field("view"));
    const Form request = rewritten(field("pull"), false);
    VARVE_ASSIGN(const std::optional<EntityId> e, resolve_entity(db, *request.find("eid")));
    VARVE_ASSIGN(const Form map, pull(db, *request.find("pattern"), e.value_or(EntityId{}), {}));
    return Answer{Shape::kScalar, {map}};
  }

  const Form& vector_;
  TestDb db_;
  std::map<std::string, std::int64_t> tempids_;
};

TEST(SharedCases, ConformanceVectorsPassWhereverTheDataLies) {
  std::size_t count = 0;
  for (const auto& file :
       std::filesystem::directory_iterator(shared_folder() / "data/corium-conformance")) {
    if (file.path().extension() != ".edn") continue;
    std::ifstream in(file.path());
    for (const Form& vector :
         must(edn::read_all(std::string(std::istreambuf_iterator<char>(in), {})))) {
      SCOPED_TRACE(vector.find("name")->text());
      for (const Layout layout : kLayouts) ConformanceVector(vector, layout).check();
      ++count;
    }
  }
  EXPECT_EQ(count, 162U);
}

void check_fault(const nlohmann::json& fault, Layout layout) {
  const auto read = [](const nlohmann::json& text) {
    return must(edn::read(text.get<std::string>()));
  };
  TestDb db(read(fault["schema"]));
  const Form expected = read(fault["expect"]);
  for (const auto& forms : fault["txs"]) {
    const bool refused = expected.is_symbol("error") && &forms == &fault["txs"].back();
    ASSERT_EQ(transact(db, read(forms), layout).has_value(), !refused);
    if (refused) return;
  }
  const Db view =
      fault.contains("as_of_tx") ? db.db().as_of(fault["as_of_tx"].get<T>() + 1) : db.db();
  std::vector<Form> args;
  for (const auto& arg : fault["args"]) args.push_back(read(arg));
  EXPECT_EQ(print_sorted(must(answer(read(fault["query"]), {{&view, 1}, args})).items),
            print_sorted({expected.items().begin(), expected.items().end()}));
}

TEST(SharedCases, ReportedFaultsAreAbsentWhereverTheDataLies) {
  const auto faults = nlohmann::json::parse(std::ifstream(shared_folder() / "cases/datalog.json"));
  EXPECT_FALSE(faults.empty());
  for (const auto& fault : faults) {
    SCOPED_TRACE(fault["kind"].get<std::string>());
    for (const Layout layout : kLayouts) check_fault(fault, layout);
  }
}

}  // namespace
}  // namespace varve::query
