// Listening, connecting and failing over.

#include <atomic>
#include <latch>

#include "net/grpc/channel.h"
#include "net/grpc/client.h"
#include "net/grpc/server.h"
#include "net/grpc/traffic.h"
#include "net/grpc/workers.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::net {
namespace {

using test::fails_with;
using test::must;

class ConnectionTest : public testing::Test {
 protected:
  test::TempFolder folder_;
  std::unique_ptr<engine::Engine> engine_ = must(engine::Engine::open(folder_.path()));
  std::unique_ptr<GrpcServer> server_ = must(serve_grpc(*engine_, "127.0.0.1:0"));
  const std::string address_ = server_->address();
};

TEST_F(ConnectionTest, RefusesAnAddressThatIsMalformedOrTaken) {
  for (const char* listen : {"", "4334", ":4334", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536",
                             "127.0.0.1:-1", "127.0.0.1:0x", "::1:0"}) {
    EXPECT_TRUE(fails_with(serve_grpc(*engine_, listen), Code::kInvalid, "HOST:PORT")) << listen;
  }
  EXPECT_TRUE(fails_with(serve_grpc(*engine_, address_), Code::kUnavailable, "in use"));
}

TEST_F(ConnectionTest, AClientOutlivesItsServer) {
  const auto client = remote_service({address_}, "");
  must(client->status());
  server_.reset();
  EXPECT_TRUE(fails_with(client->status(), Code::kUnavailable, "no server answers at " + address_));
  server_ = must(serve_grpc(*engine_, address_));
  EXPECT_EQ(must(client->status()).role, "leader");
}

TEST_F(ConnectionTest, AClientMovesToTheNextAddress) {
  const auto second = must(serve_grpc(*engine_, "127.0.0.1:0"));
  const auto client = remote_service({address_, second->address()}, "");
  EXPECT_TRUE(must(client->create_database("one", {})));
  server_.reset();
  EXPECT_TRUE(must(client->create_database("two", {})));
}

TEST_F(ConnectionTest, ATokenCannotAddHeaders) {
  EXPECT_TRUE(
      fails_with(remote_service({address_}, "a\r\nb: c")->status(), Code::kInvalid, "token"));
}

TEST_F(ConnectionTest, ARequestPastTheMessageLimitNamesTheFlag) {
  const auto client = remote_service({address_}, "");
  EXPECT_TRUE(fails_with(client->transact({{"any", {std::string(65 * kMiB, ' ')}}}), Code::kLimit,
                         "--max-transaction-bytes"));
}

TEST_F(ConnectionTest, HealthFailsAsSoonAsTheServerDrains) {
  const std::string serving = "\x08\x01";  // a HealthCheckResponse
  const std::string not_serving = "\x08\x02";
  Cancellation draining;
  const Cancellation never;
  const auto server = must(serve_grpc(service::Host{*engine_}, "127.0.0.1:0", {}, {}, &draining));
  const auto channel = open_channel(server->address(), {});
  const auto begin = [&](const std::string& method) {
    auto call = must(channel->call("/grpc.health.v1.Health/" + method, never));
    call->write({}, true);
    return call;
  };
  const auto watch = begin("Watch");
  EXPECT_EQ(must(watch->read()), serving);
  EXPECT_EQ(must(begin("Check")->read()), serving);
  draining.cancel();
  EXPECT_EQ(must(watch->read()), not_serving);
  EXPECT_EQ(must(begin("Check")->read()), not_serving);
  must(remote_service({server->address()}, "")->status());
}

TEST_F(ConnectionTest, HealthWatchesLeaveThreadsForOtherFeeds) {
  const Cancellation never;
  const auto channel = open_channel(address_, {});
  std::vector<std::unique_ptr<ClientCall>> watches;
  const auto watch = [&] {
    watches.push_back(must(channel->call("/grpc.health.v1.Health/Watch", never)));
    watches.back()->write({}, true);
    return watches.back()->read();
  };
  for (int i = 0; i < 256; ++i) must(watch());
  EXPECT_TRUE(fails_with(watch(), Code::kBusy, "health watches"));
  must(remote_service({address_}, "")->status());
}

TEST(WorkersTest, RefusesPastItsBoundAndFinishesWhatItTook) {
  std::latch release(1);
  std::atomic<int> finished = 0;
  const auto task = [&] {
    release.wait();
    ++finished;
  };
  {
    Workers workers("errands", 2, 3);
    for (int i = 0; i < 5; ++i) must(workers.run(task));
    EXPECT_TRUE(fails_with(workers.run(task), Code::kBusy, "5 errands"));
    release.count_down();
  }
  EXPECT_EQ(finished, 5);
}

TEST(TrafficTest, BoundsLargeRequestsButPassesSmallOnes) {
  Traffic traffic(kMiB);
  Traffic::Ticket small(traffic);
  Traffic::Ticket later(traffic);
  {
    Traffic::Ticket large(traffic);
    must(large.admit(kMiB));
    must(small.admit(100));
    EXPECT_TRUE(fails_with(later.admit(kMiB), Code::kBusy, "large"));
  }
  must(later.admit(kMiB));
}

}  // namespace
}  // namespace varve::net
