#include "service/typed_query.h"

#include "edn/composite.h"
#include "edn/text.h"
#include "service/admin.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::service {
namespace {

using edn::Form;
using test::must;

class TypedQueryTest : public testing::Test {
 protected:
  TypedQueryTest() {
    must(create_database(*engine_, "lakes",
                         {"[{:db/ident :lake/depth :db/valueType :db.type/long}]"}));
    dbs_.push_back(must(engine_->snapshot("lakes"))->db);
  }

  // The last argument, as it is given to the query.
  Form last_typed(std::string text, const std::vector<Form>& args) {
    const TypedQuery typed =
        must(TypedQuery::read({std::move(text)}, args, Notation::kJson, dbs_, Limits()));
    return must(edn::decode(typed.query().args.back().bytes));
  }

  static std::string many(const std::string& text) {
    std::string all;
    for (std::size_t i = 0; i < kMany; ++i) all += text;
    return all;
  }

  static constexpr std::size_t kMany = 100'000;
  const Form twelve_ = Form::string("12");
  test::TempFolder folder_;
  std::unique_ptr<engine::Engine> engine_ = must(engine::Engine::open(folder_.path()));
  std::vector<Db> dbs_;
};

TEST_F(TypedQueryTest, ATypePassesThroughARule) {
  const Form rules = Form::string("[[(deep ?lake ?depth) [?lake :lake/depth ?depth]]]");
  EXPECT_EQ(edn::print(last_typed("[:find ?e :in $ % ?d :where (deep ?e ?d)]", {rules, twelve_})),
            "12");
}

// No budget watches the typing, so its work must not be a product of two sizes in the request.

TEST_F(TypedQueryTest, TakesManyArgumentsBesideManyColumns) {
  EXPECT_EQ(edn::print(last_typed("[:find " + many("(max ?e) ") + ":where [?e :lake/depth]]",
                                  std::vector<Form>(kMany, twelve_))),
            "\"12\"");
}

TEST_F(TypedQueryTest, TakesALongNameThatHasManyUses) {
  const std::string name(kMany, 'x');
  const Form depths = last_typed("[:find ?e :in $ [?" + name + " ...] :where [?e :lake/depth ?" +
                                     name + "] (" + name + many(" ?e") + ")]",
                                 {Form::vector(std::vector<Form>(kMany, twelve_))});
  ASSERT_EQ(depths.items().size(), kMany);
  EXPECT_EQ(edn::print(depths.items().back()), "12");
}

}  // namespace
}  // namespace varve::service
