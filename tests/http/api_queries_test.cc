#include <algorithm>

#include "net/http/api/routes.h"
#include "service/local.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::net {
namespace {

using test::must;

struct GatheredChunks final : HttpResponse::Chunks {
  Status write(std::string_view bytes) override {
    text += bytes;
    return {};
  }

  std::string text;
};

void make_lakes(service::Service& local, const std::string& lake) {
  must(local.create_database("lakes", {"[{:db/ident :lake/name :db/valueType :db.type/string}]"}));
  const service::Write write{"lakes", {"[{:lake/name \"" + lake + "\"}]"}};
  must(must(local.transact({write})).at(0));
}

TEST(ApiQueries, AnAnswerIsOfTheDatabaseThatWasFirstOpened) {
  const test::TempFolder folder;
  const auto engine = must(engine::Engine::open(folder.path()));
  const auto local = service::local_service(*engine);
  make_lakes(*local, "Alder");
  const service::Host host{*engine};
  HttpRoutes routes;
  add_api_routes(routes, host);
  const auto route =
      std::ranges::find(routes, std::string("/v1/databases/{db}/query"), &HttpRoute::path);
  ASSERT_TRUE(route != routes.end());

  const HttpRequest request{.method = "POST",
                            .body = R"({"query": "[:find ?n . :where [_ :lake/name ?n]]"})"};
  const service::Gate& gate = service::open_gate();
  const HttpCall call{request, {{"db", "lakes"}}, must(gate.identify({})), gate};
  const HttpResponse response = must(route->handle(call));
  must(local->delete_database("lakes"));
  make_lakes(*local, "Birch");

  GatheredChunks answer;
  must(response.produce(answer));
  EXPECT_TRUE(answer.text.contains(R"("result":"Alder")")) << answer.text;
}

}  // namespace
}  // namespace varve::net
