#include "log/log.h"

#include <gtest/gtest.h>

#include "log/feed.h"
#include "log/record.h"
#include "model/schema.h"
#include "support/expect.h"
#include "support/memory_store.h"
#include "support/random_datoms.h"

namespace varve::test {
namespace {

std::string summarize(const Transaction& transaction) {
  return fmt::format("{} {} {} {}", transaction.t, transaction.instant, transaction.next_entity,
                     fmt::join(describe(transaction.datoms), ""));
}

std::vector<std::string> read_from(const log::Log& log, T from, log::Hidden hidden) {
  std::vector<std::string> read;
  must(log::Feed(log, from, hidden).for_each([&](const Transaction& transaction) {
    read.push_back(summarize(transaction));
    return Status();
  }));
  return read;
}

Transaction random_transaction(std::mt19937_64& random, T t, std::size_t size) {
  return {t, static_cast<Millis>(random()), random() % 5000, random_datoms(random, size, t)};
}

TEST(Log, ReadsTheSameFromMemoryChunksAndForks) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    std::mt19937_64 random(seed);
    const auto shelf = memory_shelf();
    log::Log log;
    std::vector<std::string> expected;
    const auto append = [&] {
      Transaction transaction =
          random_transaction(random, log.end(), random() % 40 == 0 ? 5000 : random() % 60);
      // Noise, so that some chunks are too large to be written again.
      std::string noise(random() % 20 == 0 ? 300'000 : 0, '\0');
      std::ranges::generate(noise, [&] { return 'a' + random() % 26 + random() % 2 * 128; });
      transaction.datoms.push_back({EntityId{1}, AttrId{1}, {ValueType::kBytes, noise}, log.end()});
      expected.push_back(summarize(transaction));
      log.append(transaction);
    };
    for (int step = 0; step < 40; ++step) {
      append();
      if (random() % 4 == 0) {
        const log::Chunk chunk = must(log.write_tail(*shelf));
        for (std::uint64_t more = random() % 3; more > 0; --more) append();
        log.adopt(chunk);
      } else if (random() % 10 == 0) {
        log = log.through(random() % log.end());
        expected.resize(log.end());
        if (!log.is_stored()) log.adopt(must(log.write_tail(*shelf)));
      }
      if (step % 8 != 7) continue;
      const auto from = static_cast<std::ptrdiff_t>(random() % (log.end() + 1));
      ASSERT_TRUE(read_from(log, from, log::Hidden::kIncluded) ==
                  std::vector(expected.begin() + from, expected.end()))
          << "seed " << seed;
    }
  }
}

TEST(Log, AQuietDatabaseKeepsOneChunk) {
  std::mt19937_64 random(1);
  const auto shelf = memory_shelf();
  log::Log log;
  for (T t = 0; t < 20; ++t) {
    log.append(random_transaction(random, t, 3));
    log.adopt(must(log.write_tail(*shelf)));
  }
  EXPECT_EQ(log.chunks().size(), 1U);
}

TEST(Feed, LeavesOutHiddenDatoms) {
  Transaction visible;
  Transaction whole;
  for (const AttrId a :
       {builtin::kTimeline, builtin::kDoc, builtin::kRequestKey, builtin::kIdent}) {
    const Datom datom = {EntityId{5}, a, ValueView::string("text")};
    whole.datoms.push_back(datom);
    if (!is_hidden(a)) visible.datoms.push_back(datom);
  }
  log::Log log;
  log.append(whole);
  EXPECT_EQ(read_from(log, 0, log::Hidden::kLeftOut), std::vector{summarize(visible)});
}

TEST(Record, ComesBackAndIsRejectedWhenCut) {
  std::mt19937_64 random(1);
  for (T t = 0; t < 30; ++t) {
    const Transaction transaction = random_transaction(random, t, t);
    std::string bytes;
    log::put_transaction(bytes, transaction);
    ByteReader in(bytes);
    ASSERT_EQ(summarize(log::read_transaction(in)), summarize(transaction));
    ASSERT_TRUE(in.finished());
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      ByteReader cut(std::string_view(bytes).substr(0, size));
      log::read_transaction(cut);
      ASSERT_FALSE(cut.ok());
    }
  }
}

}  // namespace
}  // namespace varve::test
