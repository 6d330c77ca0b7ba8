// Pegasus's frames, and their calls on a server with one database.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include "base/bytes.h"
#include "duplication/remotes.h"
#include "duplication/site.h"
#include "engine/rig.h"
#include "fuzz/target.h"
#include "net/thrift/frame.h"
#include "net/thrift/meta_calls.h"

namespace varve::fuzz {
namespace {

// The requests in `bytes`, as a connection that then closes gives them.
Inputs read_requests(std::string_view bytes) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Descriptor server(ends[0]);
  {
    const Descriptor client(ends[1]);
    test::must(TcpStream(client.number()).write(bytes.substr(0, 64 * kKiB)));
  }
  Inputs requests;
  TcpStream stream(server.number());
  while (Result<std::string> request = net::thrift::read_request(stream)) {
    requests.push_back(*std::move(request));
  }
  return requests;
}

// An input is a stream of frames, or else bare messages.
bool run_thrift(std::string_view input) {
  Inputs requests = read_requests(input);
  for (const std::string_view message : split_messages(input)) requests.emplace_back(message);
  std::erase_if(requests, [](const std::string& message) { return !message.starts_with('\x80'); });
  if (requests.empty()) return false;

  test::Rig rig;
  rig.open_with("app");
  const auto duplications = service::local_duplications({*rig.engine, "east", {"west"}}, nullptr);
  const net::thrift::Meta meta{*rig.engine, *duplications, {}};
  bool answered = false;
  for (const std::string& request : requests) {
    const Result<std::string> reply = net::thrift::answer_meta_call(meta, request);
    if (!reply) continue;
    EXPECT_EQ(ByteReader(*reply).big_endian<std::uint32_t>(), reply->size());
    answered = true;
  }
  return answered;
}

enum class ThriftType : std::uint8_t {
  kBool = 2,
  kI32 = 8,
  kI64 = 10,
  kText = 11,
  kStruct,
  kMap,
  kList = 15
};

template <typename Int>
std::string thrift_number(Int n) {
  std::string bytes;
  put_big_endian(bytes, n);
  return bytes;
}
std::string thrift_i32(std::uint32_t n) { return thrift_number(n); }
std::string thrift_type(ThriftType type) { return {static_cast<char>(type)}; }
std::string thrift_text(const std::string& text) { return thrift_i32(text.size()) + text; }
std::string thrift_field(ThriftType type, std::uint16_t id, const std::string& value) {
  return thrift_type(type) + thrift_number(id) + value;
}

std::string thrift_call(const std::string& name, const std::string& fields) {
  return thrift_i32(0x80010001) + thrift_text("RPC_CM_" + name) + thrift_i32(1) +
         thrift_field(ThriftType::kStruct, 1, fields + '\0') + '\0';
}

Inputs thrift_seeds() {
  using enum ThriftType;
  const std::string app = thrift_field(kText, 1, thrift_text("app"));
  const std::string add =
      thrift_call("ADD_DUPLICATION",
                  app + thrift_field(kText, 2, thrift_text("west")) + thrift_field(kBool, 3, "\1"));
  const std::string any_status = thrift_field(kI32, 1, thrift_i32(0));
  const std::string word = thrift_number(std::uint64_t{1});
  const std::string confirmed =
      thrift_type(kStruct) + thrift_type(kList) + thrift_i32(1) + word + thrift_type(kStruct) +
      thrift_i32(1) + thrift_field(kI32, 1, thrift_i32(1)) + thrift_field(kI64, 2, word) + '\0';
  const Inputs calls = {
      thrift_call("MODIFY_DUPLICATION", app + thrift_field(kI32, 2, thrift_i32(1)) +
                                            thrift_field(kI32, 3, thrift_i32(4))),
      thrift_call("QUERY_DUPLICATION", app),
      thrift_call("DUPLICATION_SYNC",
                  thrift_field(kStruct, 1, word) + thrift_field(kMap, 2, confirmed)),
      thrift_call("LIST_NODES", any_status),
      thrift_call("LIST_APPS", any_status),
      thrift_call("QUERY_PARTITION_CONFIG_BY_INDEX",
                  app + thrift_field(kList, 2, thrift_type(kI32) + thrift_i32(1) + thrift_i32(0))),
      thrift_call("CLUSTER_INFO", "")};

  Inputs seeds = {"THFT" + thrift_i32(1) + thrift_i32(2) + thrift_i32(add.size()) + "to" + add,
                  "THFT" + thrift_i32(0) + thrift_i32(48) + thrift_i32(0) + thrift_i32(add.size()) +
                      std::string(28, '\0') + add};
  for (const std::string& call : calls) seeds.push_back(join_messages({add, call}));
  return seeds;
}

}  // namespace

const Target kThrift = {"thrift", run_thrift, thrift_seeds};

}  // namespace varve::fuzz
