#include <gtest/gtest.h>

#include "cluster/identity.h"
#include "cluster/lease.h"
#include "support/expect.h"
#include "support/memory_store.h"

namespace varve::test {
namespace {

using journal::Uri;

TEST(Uri, GivesNodesTheUsualPort) {
  const Uri uri = must(Uri::parse("qjournal://a;b.example:1;[::1];[::1]:9/main"));
  EXPECT_EQ(uri.text(), "qjournal://a:8485;b.example:1;[::1]:8485;[::1]:9/main");
  EXPECT_EQ(uri.majority(), 3U);
}

TEST(Uri, RefusesWhatCannotBeAQuorum) {
  for (const char* text :
       {"", "http://a/j", "qjournal://a", "qjournal://a/", "qjournal:///j", "qjournal://a;;b/j",
        "qjournal://a;a:8485/j", "qjournal://a:0/j", "qjournal://a:65536/j", "qjournal://a:1x/j",
        "qjournal://a b/j", "qjournal://u@a/j", "qjournal://a/.j", "qjournal://a/j/k",
        "qjournal://a/j&x=1", "qjournal://::1/j"}) {
    EXPECT_TRUE(fails_with(Uri::parse(text), Code::kInvalid, "")) << text;
  }
}

TEST(Uri, ASegmentIsFetchedFromTheHostThatWasCalled) {
  const auto url = [](std::string_view from_url) {
    return journal::segment_url("[::1]:8485", from_url, 80, "j", {7, "a&b"}, journal::LogIndex{3});
  };
  const std::string query =
      "/getJournal?jid=j&segmentTxId=3&storageInfo=0%3A7%3A0%3Aa%26b&inProgressOk=true";
  EXPECT_EQ(url(""), "http://[::1]:80" + query);
  EXPECT_EQ(url("https://elsewhere:8481"), "https://[::1]:8481" + query);
}

TEST(Lease, HasFixedBytesAndRoomToGrow) {
  const std::string bytes = cluster::Lease{"a:1", 1000, 5, "b"}.encode();
  EXPECT_EQ(bytes,
            "\x01\x03"
            "a:1\xd0\x0f\x0a\x01\x01"
            "b");
  EXPECT_FALSE(cluster::Lease::decode(cluster::Lease{"a:1", INT64_MAX, 5}.encode()));
  EXPECT_EQ(cluster::Lease::decode(bytes + "more")->encode(), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(cluster::Lease::decode(bytes.substr(0, size)));
  }
}

TEST(Identity, SurvivesAnEditorButNotNonsense) {
  MemoryStore store;
  const auto read = [&store](const std::string& text, std::size_t nodes = 3) {
    must(store.put("cluster", text));
    return cluster::read_identity(store, "cluster", nodes);
  };
  const journal::Identity identity = {42, "varve-1"};
  EXPECT_FALSE(must(cluster::read_identity(store, "cluster", 3)));
  must(cluster::write_identity(store, "cluster", identity, 3));
  const std::string text = must(store.read("cluster", 0, 100));
  EXPECT_EQ(text, "varve cluster 1\n3 42 varve-1\n");
  EXPECT_EQ(must(read(text)), identity);
  EXPECT_EQ(must(read("varve cluster 1 \r\n3 42 varve-1 \r\n\r\n")), identity);
  EXPECT_TRUE(fails_with(read(text, 1), Code::kConflict, "has 3 journal nodes"));
  EXPECT_TRUE(fails_with(read("varve cluster 1\n3 42"), Code::kDamaged, "malformed"));
  EXPECT_TRUE(fails_with(read(text + "more"), Code::kDamaged, "malformed"));
  EXPECT_TRUE(fails_with(read("varve cluster 2\n"), Code::kUnsupported, "newer"));
  EXPECT_TRUE(fails_with(read(""), Code::kUnsupported, "newer"));
}

}  // namespace
}  // namespace varve::test
