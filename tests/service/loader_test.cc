#include "service/loader.h"

#include "engine/engine.h"
#include "service/local.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::service {
namespace {

class LoaderTest : public testing::Test {
 protected:
  LoaderTest() { test::must(service_->create_database("notes", Source{.bytes = "[]"})); }

  Status load(const std::vector<std::string>& transactions, const std::string& key) {
    told_.clear();
    Loader loader(*service_, {"notes", key}, [this](std::span<const Commit> commits) {
      told_.insert(told_.end(), commits.begin(), commits.end());
      return Status();
    });
    for (const std::string& forms : transactions) VARVE_TRY(loader.add({.bytes = forms}));
    return loader.flush();
  }

  test::TempFolder folder_;
  std::unique_ptr<engine::Engine> engine_ = test::must(engine::Engine::open(folder_.path()));
  std::unique_ptr<Service> service_ = local_service(*engine_);
  std::vector<Commit> told_;
};

TEST_F(LoaderTest, StopsAtARefusalAndGoesOnFromThereWithTheSameKey) {
  const std::string sound = R"([{:db/doc "a note"}])";
  EXPECT_FALSE(load({sound, "[{:no/such 1}]", sound}, "k"));
  EXPECT_EQ(told_.size(), 1);
  EXPECT_EQ(test::must(service_->database_stats({"notes"})).basis, 1);

  test::must(load({sound, sound, sound}, "k"));
  ASSERT_EQ(told_.size(), 3);
  EXPECT_TRUE(told_[0].repeated);
  EXPECT_FALSE(told_[1].repeated);
  EXPECT_EQ(told_[2].t, 3);
}

}  // namespace
}  // namespace varve::service
