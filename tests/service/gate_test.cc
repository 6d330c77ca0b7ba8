#include "service/gate.h"

#include "engine/engine.h"
#include "net/grpc/server.h"
#include "service/token_gate.h"
#include "service/token_records.h"
#include "service/tokens.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace varve::service {
namespace {

using auth::Right;
using test::fails_with;
using test::must;

class GateTest : public testing::Test {
 protected:
  Caller holder_of(const std::string& name, const auth::Grants& grants) {
    return must(gate_->identify("Bearer " + must(create_token(*engine_, name, grants))));
  }

  void reopen() {
    gate_ = nullptr;
    engine_ = nullptr;
    engine_ = must(engine::Engine::open(folder_.path()));
    gate_ = make_gate(*engine_);
  }

  test::TempFolder folder_;
  std::unique_ptr<engine::Engine> engine_ = must(engine::Engine::open(folder_.path()));
  std::unique_ptr<Gate> gate_ = make_gate(*engine_);
};

TEST_F(GateTest, LocksWithTheFirstTokenAndStaysLocked) {
  const Caller early = must(gate_->identify("anything"));
  EXPECT_TRUE(gate_->check(early, Operation::kActAsServer));

  const std::string secret = must(create_token(*engine_, "root", {{"*", Right::kAdmin}}));
  EXPECT_TRUE(fails_with(gate_->check(early, Operation::kLook), Code::kUnauthenticated, "needs"));
  EXPECT_TRUE(gate_->check(nullptr, Operation::kPublic));
  EXPECT_EQ(must(gate_->identify("bearer  " + secret))->name, "root");
  for (const std::string& header : {std::string(), secret, "Basic " + secret,
                                    std::string("Bearer "), "Bearer " + secret + "0"}) {
    EXPECT_TRUE(fails_with(gate_->identify(header), Code::kUnauthenticated, ""));
  }

  EXPECT_TRUE(must(revoke_token(*engine_, "root")));
  EXPECT_FALSE(must(revoke_token(*engine_, "root")));
  must(engine_->checkpoint());
  reopen();
  EXPECT_TRUE(gate_->is_locked());
  EXPECT_TRUE(fails_with(gate_->identify("Bearer " + secret), Code::kUnauthenticated, "revoked"));
  EXPECT_TRUE(fails_with(gate_->caller_named("root"), Code::kUnauthenticated, "revoked"));
}

TEST_F(GateTest, TheHigherOfTheNamedAndTheGeneralRightCounts) {
  const Caller root = holder_of("root", {{"*", Right::kAdmin}, {"a", Right::kRead}});
  const Caller mixed = holder_of("mixed", {{"*", Right::kRead}, {"a", Right::kAdmin}});
  EXPECT_TRUE(gate_->check(root, Operation::kDeleteDatabase, "a"));
  EXPECT_TRUE(gate_->check(mixed, Operation::kDeleteDatabase, "a"));
  EXPECT_TRUE(gate_->check(mixed, Operation::kMonitor));
  for (const char* other : {"", "A", "ab", "*"}) {
    EXPECT_TRUE(gate_->check(mixed, Operation::kRead, other));
    EXPECT_TRUE(
        fails_with(gate_->check(mixed, Operation::kWrite, other), Code::kForbidden, "mixed"));
  }
  EXPECT_TRUE(fails_with(gate_->check(mixed, Operation::kAddSink, "a"), Code::kForbidden, "every"));
  EXPECT_TRUE(fails_with(gate_->check(root, Operation::kActAsServer), Code::kForbidden, "servers"));
}

TEST_F(GateTest, AServerKeyLocksItAndMayDoEverything) {
  gate_ = make_gate(*engine_, {"new-key", "old-key"});
  EXPECT_TRUE(fails_with(gate_->caller_named(""), Code::kUnauthenticated, "needs"));
  for (const char* header : {"Bearer new-key", "Bearer old-key"}) {
    const Caller server = must(gate_->identify(header));
    EXPECT_TRUE(gate_->check(server, Operation::kActAsServer));
    EXPECT_TRUE(gate_->check(server, Operation::kCreateToken));
  }
}

TEST_F(GateTest, ARecordOfANewerFormatLocksItAndAdmitsNobody) {
  const std::string secret = must(create_token(*engine_, "root", {{"*", Right::kAdmin}}));
  must(engine_->edit_server_definitions(kTokenKind, [](engine::Definitions& tokens) {
    tokens.at("root").insert(1, R"("expires":1,)");
    return Status();
  }));
  EXPECT_TRUE(fails_with(gate_->identify("Bearer " + secret), Code::kUnauthenticated, "not know"));
  EXPECT_TRUE(fails_with(list_tokens(*engine_), Code::kUnsupported, "newer"));
}

TEST_F(GateTest, ServerDefinitionsChangeTogetherOrNotAtAll) {
  const auto put = [&](const engine::Definitions& all, const Status& outcome) {
    return engine_->edit_server_definitions("kind", [&](engine::Definitions& stored) {
      stored = all;
      return outcome;
    });
  };
  must(put({{"a", "1"}, {"b", "2"}}, {}));
  const engine::Definitions last = {{"b", "3"}, {"c", "4"}};
  must(put(last, {}));
  const std::uint64_t version = engine_->catalog_version();
  must(put(last, {}));
  EXPECT_FALSE(put({}, fail(Code::kConflict, "no")));
  EXPECT_EQ(engine_->catalog_version(), version);
  reopen();
  EXPECT_EQ(engine_->server_definitions("kind"), last);
  EXPECT_FALSE(gate_->is_locked());
}

TEST_F(GateTest, AMethodWithoutARuleIsNotServed) {
  net::Methods methods = {
      {"/varve.v1.Varve/New", false, net::Threaded{{}, [](net::Call&) { return Status(); }}}};
  EXPECT_TRUE(fails_with(net::serve_grpc({*engine_}, "127.0.0.1:0", std::move(methods)),
                         Code::kUnsupported, "/varve.v1.Varve/New: no rule"));
}

}  // namespace
}  // namespace varve::service
