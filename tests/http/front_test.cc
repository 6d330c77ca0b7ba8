#include <gtest/gtest.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "net/http/connection.h"
#include "net/http/dispatch.h"
#include "support/expect.h"

namespace varve::net {
namespace {

using service::Operation;
using test::must;

constexpr int kFrontPatience = 30'000;  // ms

template <typename Condition>
bool comes_true(const Condition& condition) {
  const Millis until = system_clock().elapsed() + kFrontPatience;
  while (!condition()) {
    if (system_clock().elapsed() > until) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

testing::AssertionResult says(const std::string& reply, std::string_view text) {
  if (reply.contains(text)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << reply.substr(0, 1000);
}

class RawClient {
 public:
  RawClient(const std::string& address, std::string_view bytes)
      : socket_(must(start_connecting(must(resolve_address(address)).front()))) {
    send(bytes);
  }

  void send(std::string_view bytes) {
    must(HttpConnection{socket_.number()}.write_all(bytes, kFrontPatience));
  }

  // What has come by the time that `mark` has, or the connection has ended.
  std::string until(std::string_view mark) {
    std::string got;
    std::array<char, 4096> bytes{};
    for (pollfd ready{socket_.number(), POLLIN}; !got.contains(mark);) {
      if (poll(&ready, 1, kFrontPatience) != 1) throw std::runtime_error("silence after " + got);
      const Moved moved = HttpConnection{socket_.number()}.read(bytes);
      if (moved.stop == Moved::Stop::kEnded) break;
      got.append(bytes.data(), moved.bytes);
    }
    return got;
  }

  std::string rest() { return until("no reply has this"); }
  void leave() { socket_ = {}; }

 private:
  Descriptor socket_;
};

// Knows "Bearer ann", who may do anything to the database "hers".
class AnnsGate final : public service::Gate {
 public:
  [[nodiscard]] bool is_locked() const override { return true; }
  [[nodiscard]] Result<service::Caller> identify(std::string_view authorization) const override {
    if (authorization != "Bearer ann") return fail(Code::kUnauthenticated, "who?");
    return std::make_shared<const auth::Principal>(auth::Principal{"ann"});
  }
  [[nodiscard]] Status check(const service::Caller& /*caller*/, Operation /*operation*/,
                             std::string_view database) const override {
    if (revoked) return fail(Code::kUnauthenticated, "revoked");
    return database == "hers" ? Status() : fail(Code::kForbidden, "not hers");
  }
  void audit(const service::Caller& caller, Operation /*operation*/, std::string_view database,
             const Status& outcome) const override {
    const std::scoped_lock lock(mutex);
    audited += caller->name + " " + std::string(database) + (outcome ? " done;" : " failed;");
  }

  std::atomic<bool> revoked = false;
  mutable std::mutex mutex;
  mutable std::string audited;
};

class Front : public testing::Test {
 protected:
  using Producer = std::function<Status(const HttpCall&, HttpResponse::Chunks&)>;

  Front() {
    const auto size = [](const HttpCall& call) {
      return HttpResponse::text(200, "got " + std::to_string(call.request.body.size()));
    };
    front.routes = {{"POST", "/db/{db}", Operation::kWrite, size},
                    {"POST", "/public", Operation::kPublic, size}};
    front.gate = &gate;
    front.body_bytes = 1'000'000;
  }

  void add(const char* path, std::function<Result<HttpResponse>(const HttpCall&)> handle) {
    front.routes.push_back({"GET", path, Operation::kPublic, std::move(handle)});
  }

  void add_producer(const char* path, const Producer& producer, bool endless = false) {
    add(path, [producer, endless](const HttpCall& call) {
      return HttpResponse{
          .produce = [producer, &call](HttpResponse::Chunks& out) { return producer(call, out); },
          .endless = endless};
    });
  }

  void add_feed() {
    add_producer(
        "/feed",
        [this](const HttpCall& call, HttpResponse::Chunks& out) {
          Status begun = out.write("first");
          feeds_ended += comes_true([&] { return call.request.stop->cancelled(); }) ? 1 : 0;
          return begun;
        },
        true);
  }

  void start() {
    TcpListener listener = must(TcpListener::open("127.0.0.1:0"));
    address = listener.address();
    server = serve_routes(std::move(listener), front, options);
  }

  RawClient begin(const std::string& line, const std::string& headers = {}) {
    return {address, line + " HTTP/1.1\r\nConnection: close\r\n" + headers + "\r\n"};
  }

  std::string ask(const std::string& line, const std::string& headers = {}) {
    return begin(line, headers).rest();
  }

  RawClient begin_upload(const std::string& size) {
    return begin(
        "POST /db/hers",
        "Authorization: Bearer ann\r\nExpect: 100-continue\r\nContent-Length: " + size + "\r\n");
  }

  AnnsGate gate;
  HttpFront front;
  HttpOptions options;
  std::atomic<int> feeds_ended = 0;
  std::atomic<int> stage = 0;
  std::string address;
  std::unique_ptr<TcpServer> server;
};

TEST_F(Front, PathsAreSplitBeforeTheyAreDecoded) {
  const auto echo = [](const HttpCall& call) {
    return HttpResponse::text(200, "<" + call.arguments.begin()->second + ">");
  };
  add("/rows/{key}", echo);
  add("/files/{rest...}", echo);
  start();
  EXPECT_TRUE(says(ask("GET /rows/a%2Fb+c%20%zz?x=1"), "<a/b+c %zz>"));
  EXPECT_TRUE(says(ask("GET /files/a/b.js"), "<a/b.js>"));
  EXPECT_TRUE(says(ask("GET /files/"), "<>"));
  for (const std::string path : {"/rows", "/rows/", "/rows/a/b", "/rows%2Fa", "//rows/a", "*"}) {
    EXPECT_TRUE(says(ask("GET " + path), "HTTP/1.1 404")) << path;
  }
  const std::string wrong = ask("PUT /rows/a");
  EXPECT_TRUE(says(wrong, "HTTP/1.1 405"));
  EXPECT_TRUE(says(wrong, "Allow: GET, HEAD\r\n"));
  EXPECT_TRUE(says(ask("GET /%FF%22"), R"(nothing at /?\")"));
}

TEST_F(Front, NoRepeatedValueIsIgnored) {
  start();
  EXPECT_TRUE(says(ask("POST /public?a=1&&b&"), "got 0"));
  EXPECT_TRUE(says(ask("POST /public?a=1&%61=2"), "a: this parameter is given more than once"));
  EXPECT_TRUE(says(ask("POST /public", "Host: localhost\r\nHost: b.example\r\n"), "HTTP/1.1 403"));
}

TEST_F(Front, ErrorsHaveAStatusAndTheFormatThatWasAskedFor) {
  add("/busy", [](const HttpCall&) { return fail(Code::kBusy, "full", "here", "wait"); });
  start();
  const std::string json = ask("GET /busy", "Accept: application/edn;q=0.5, application/json\r\n");
  EXPECT_TRUE(says(json, "HTTP/1.1 503"));
  EXPECT_TRUE(says(json, "Retry-After: 1\r\n"));
  EXPECT_TRUE(says(json, "X-Content-Type-Options: nosniff\r\n"));
  EXPECT_TRUE(says(json, R"("here: full; wait")"));
  EXPECT_TRUE(says(json, "application/json"));
  EXPECT_TRUE(says(ask("GET /busy", "Accept: application/EDN\r\n"), R"({:error {:code "busy")"));
}

TEST_F(Front, TheGateIsAskedBeforeTheBodyIsRead) {
  start();
  const std::string huge = "Expect: 100-continue\r\nContent-Length: 999999999999\r\n";
  const std::string stranger = ask("POST /db/hers", huge);
  EXPECT_TRUE(stranger.starts_with("HTTP/1.1 401"));
  EXPECT_TRUE(says(stranger, "WWW-Authenticate: Bearer"));
  EXPECT_TRUE(
      ask("POST /db/his", "Authorization: Bearer ann\r\n" + huge).starts_with("HTTP/1.1 403"));
  EXPECT_TRUE(ask("POST /public", "Content-Length: 70000\r\n").starts_with("HTTP/1.1 413"));
  EXPECT_TRUE(says(begin_upload("1000001").rest(), "--max-transaction-bytes"));

  RawClient ann = begin_upload("1000000");
  EXPECT_EQ(ann.until("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  ann.send(std::string(1'000'000, 'x'));
  EXPECT_TRUE(says(ann.rest(), "got 1000000"));

  RawClient slow = begin_upload("1");
  slow.until("\r\n\r\n");
  gate.revoked = true;
  slow.send("x");
  EXPECT_TRUE(says(slow.rest(), "HTTP/1.1 401"));
  const std::scoped_lock lock(gate.mutex);
  EXPECT_EQ(gate.audited, "ann his failed;ann hers done;ann hers failed;");
}

TEST_F(Front, BodiesComeInChunksAndRequestsInARow) {
  start();
  const std::string head = "POST /public HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  RawClient slow(address, "");
  for (const char byte : head + "2\r\nab\r\n3;note\r\ncde\r\n0\r\n\r\n") slow.send({&byte, 1});
  EXPECT_TRUE(says(slow.until("got 5\n"), "HTTP/1.1 200"));
  slow.send(head + "1\r\na\r\n0\r\n\r\n" + head + "10001\r\n");
  const std::string both = slow.rest();
  EXPECT_TRUE(says(both, "got 1\nHTTP/1.1 413"));
  EXPECT_TRUE(says(RawClient(address, head + "zz\r\n").rest(), "HTTP/1.1 400"));
  EXPECT_TRUE(says(ask("POST /public", "Transfer-Encoding: gzip\r\n"), "HTTP/1.1 400"));
}

TEST_F(Front, LargeBodiesShareOneBoundOnMemory) {
  options.body_memory = 1'000'000;
  start();
  RawClient first = begin_upload("950000");
  EXPECT_TRUE(says(first.until("\r\n\r\n"), "100 Continue"));
  EXPECT_TRUE(says(begin_upload("100000").rest(), "HTTP/1.1 503"));
  RawClient chunked =
      begin("POST /db/hers", "Authorization: Bearer ann\r\nTransfer-Encoding: chunked\r\n");
  chunked.send("20000\r\n" + std::string(0x20000, 'x'));
  EXPECT_TRUE(says(chunked.rest(), "HTTP/1.1 503"));
  EXPECT_TRUE(says(begin_upload("60000").until("\r\n\r\n"), "100 Continue"));
  first.leave();
  EXPECT_TRUE(comes_true([&] { return begin_upload("1000000").until("\r\n").contains(" 100 "); }));
}

TEST_F(Front, AProducersFailureIsNeverAShorterResponse) {
  add_producer("/{writes}/{end}", [](const HttpCall& call, HttpResponse::Chunks& out) -> Status {
    if (call.arguments.at("writes") == "some") {
      for (const char* piece : {"ab", "", "0123456789"}) VARVE_TRY(out.write(piece));
    }
    return call.arguments.at("end") == "well" ? Status() : fail(Code::kTimeout, "too long");
  });
  start();
  EXPECT_TRUE(ask("GET /some/well").ends_with("\r\n\r\n2\r\nab\r\na\r\n0123456789\r\n0\r\n\r\n"));
  EXPECT_TRUE(ask("GET /none/well").ends_with("close\r\n\r\n0\r\n\r\n"));
  EXPECT_TRUE(ask("GET /some/badly").ends_with("0123456789\r\n"));
  EXPECT_TRUE(ask("GET /none/badly").starts_with("HTTP/1.1 504"));
  EXPECT_TRUE(ask("HEAD /some/well").ends_with("close\r\n\r\n"));
  EXPECT_TRUE(RawClient(address, "GET /some/well HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
                  .rest()
                  .ends_with("close\r\n\r\nab0123456789"));
}

TEST_F(Front, EndlessResponsesAreBoundedApartAndEndWithTheirClients) {
  options.threads = 1;
  options.endless = 2;
  add_feed();
  start();
  RawClient first = begin("GET /feed");
  RawClient second = begin("GET /feed");
  EXPECT_TRUE(says(first.until("first"), "HTTP/1.1 200"));
  EXPECT_TRUE(says(second.until("first"), "HTTP/1.1 200"));
  EXPECT_TRUE(says(ask("GET /feed"), "2 streams are open already"));
  EXPECT_TRUE(says(ask("POST /public"), "got 0"));
  EXPECT_EQ(feeds_ended, 0);
  first.leave();
  EXPECT_TRUE(comes_true([&] { return feeds_ended == 1; }));
  EXPECT_TRUE(comes_true([&] { return begin("GET /feed").until("\r\n").contains(" 200 "); }));
}

TEST_F(Front, APromptRouteAnswersWhileEveryThreadIsTaken) {
  options.threads = 1;
  add("/slow", [this](const HttpCall&) {
    stage = 1;
    comes_true([&] { return stage == 2; });
    return HttpResponse::text(200, "finished");
  });
  add("/alive", [this](const HttpCall&) {
    return HttpResponse::text(200, "at stage " + std::to_string(stage.load()));
  });
  front.routes.back().prompt = true;
  start();
  RawClient slow = begin("GET /slow");
  ASSERT_TRUE(comes_true([&] { return stage == 1; }));
  RawClient probe(address,
                  "GET /alive HTTP/1.1\r\n\r\nGET /alive HTTP/1.1\r\nConnection: close\r\n\r\n");
  const std::string both = probe.rest();
  EXPECT_TRUE(says(both, "at stage 1\nHTTP/1.1 200"));
  EXPECT_TRUE(both.ends_with("close\r\n\r\nat stage 1\n"));
  stage = 2;
  EXPECT_TRUE(says(slow.rest(), "finished"));
}

TEST_F(Front, StoppingFinishesRequestsInHandAndEndsEndlessOnes) {
  options.endless = 1;
  options.drain = 10 * kFrontPatience;
  add_feed();
  add("/slow", [this](const HttpCall& call) {
    stage = 1;
    comes_true([&] { return stage == 2; });
    return HttpResponse::text(200, call.request.stop->cancelled() ? "cut off" : "finished");
  });
  start();
  RawClient idle(address, "");
  RawClient feed = begin("GET /feed");
  RawClient slow(address, "GET /slow HTTP/1.1\r\n\r\n");
  RawClient upload = begin_upload("3");
  feed.until("first\r\n");
  upload.until("\r\n\r\n");
  ASSERT_TRUE(comes_true([&] { return stage == 1; }));

  const std::jthread stopper([this] { server.reset(); });
  EXPECT_EQ(idle.rest(), "");
  EXPECT_EQ(feed.rest(), "0\r\n\r\n");
  upload.send("abc");
  EXPECT_TRUE(says(upload.rest(), "got 3"));
  stage = 2;
  EXPECT_TRUE(slow.rest().ends_with("Connection: close\r\n\r\nfinished\n"));
  for (RawClient* client : {&feed, &slow, &upload}) client->leave();
}

TEST_F(Front, WhatOutlastsTheDrainIsCancelled) {
  add("/stuck", [this](const HttpCall& call) {
    stage = 1;
    stage = comes_true([&] { return call.request.stop->cancelled(); }) ? 2 : 3;
    return HttpResponse();
  });
  start();
  const RawClient client = begin("GET /stuck");
  ASSERT_TRUE(comes_true([&] { return stage == 1; }));
  server.reset();
  EXPECT_EQ(stage, 2);
}

TEST(WebSite, KnowsItsNames) {
  const auto passes = [](const WebSite& site, const char* host) {
    return site.check_host({.headers = {{"host", host}}}).has_value();
  };
  const WebSite local{.hosts = {"db.example"}};
  const WebSite open{.on_loopback = false};
  for (const char* host :
       {"localhost", "LOCALHOST.:1", "a.localhost:1", "127.0.0.9:1", "[::1]:1"}) {
    EXPECT_TRUE(passes(local, host) && passes(open, host)) << host;
  }
  for (const char* host : {"", ":", "localhost.example", "127.0.0.1.example:1", "xlocalhost",
                           "localhost:1@x.example", "x.example/.localhost"}) {
    EXPECT_FALSE(passes(local, host) || passes(open, host)) << host;
  }
  EXPECT_TRUE(passes(local, "DB.example:443") && !passes(open, "db.example"));
  EXPECT_TRUE(passes(open, "192.0.2.1:1") && !passes(local, "192.0.2.1:1"));
}

TEST(WebSite, TakesOriginsAsBrowsersSpellThem) {
  EXPECT_EQ(must(parse_web_origin("HTTPS://App.example:443/")), "https://app.example");
  EXPECT_EQ(must(parse_web_origin("http://[::1]:3000")), "http://[::1]:3000");
  for (const char* text : {"*", "null", "app.example", "https://app.example/page", "https://"}) {
    EXPECT_TRUE(test::fails_with(parse_web_origin(text), Code::kInvalid, "not an origin")) << text;
  }
}

}  // namespace
}  // namespace varve::net
