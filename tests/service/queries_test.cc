#include "service/queries.h"

#include <new>

#include "service/admin.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::service {
namespace {

TEST(QueriesTest, AQueryThatRunsOutOfMemoryFailsAlone) {
  const test::TempFolder folder;
  const auto engine = test::must(engine::Engine::open(folder.path()));
  test::must(create_database(*engine, "lakes", {}));
  const Query idents{{{"lakes"}}, {"[:find ?i :where [_ :db/ident ?i]]"}};
  bool exhausted = true;
  const Results results{[](const query::Header&) { return Status(); },
                        [&](std::span<const edn::Form>) {
                          if (exhausted) throw std::bad_alloc();
                          return Status();
                        }};
  const Cancellation never;
  EXPECT_TRUE(
      test::fails_with(run_query(*engine, idents, results, never), Code::kLimit, "out of memory"));
  exhausted = false;
  test::must(run_query(*engine, idents, results, never));
}

}  // namespace
}  // namespace varve::service
