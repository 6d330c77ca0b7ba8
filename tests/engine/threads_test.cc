// The engine with its own threads, and many callers.
#include <gtest/gtest.h>

#include <future>
#include <latch>

#include "db/stats.h"
#include "engine/rig.h"

namespace varve::test {
namespace {

class Threads : public testing::Test, public Rig {
 protected:
  Threads() {
    options.threads = true;
    options.memtable_bytes = options.checkpoint_bytes = 16 * kKiB;
    open_with("a");
  }

  static void in_parallel(int count, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
  }

  [[nodiscard]] std::set<int> keys() const {
    std::set<int> found;
    must(db("a").scan(index::Range::attribute(kItemKey)).for_each([&](const Datom& datom) {
      found.insert(static_cast<int>(datom.v.word()));
    }));
    return found;
  }

  template <bool kSpared>
  static void lend(std::function<void(bool)> work) {  // NOLINT(performance-*): as engine::Lend
    work(kSpared);
  }

  // Threads differ in how they call, as the library and the server's transports do.
  Result<engine::Receipt> send(engine::Write write, int thread) {
    if (thread % 4 == 0) return engine->transact(std::move(write));
    constexpr std::array<engine::Lend, 3> kLends = {lend<true>, lend<false>, nullptr};
    std::promise<engine::Receipts> answer;
    auto answered = answer.get_future();
    engine->submit(
        {std::move(write)},
        [&](engine::Receipts receipts) { answer.set_value(std::move(receipts)); },
        kLends.at(thread % 4 - 1));
    return answered.get().at(0);
  }
};

TEST_F(Threads, CountingByCompareAndSwapLosesNothingWhileStorageChurns) {
  const EntityId e = must(engine->transact(put_item("a", 0, "0"))).tempids.at(0).second;
  const auto count = [&](const Db& at) {
    return std::stoi(std::string(must(at.value(e, kItemText))->view().text()));
  };
  std::atomic<int> counting = 6;
  in_parallel(7, [&](int thread) {
    while (thread == 6 && counting > 0) {
      const Db before = db("a");
      must(engine->index_now("a"));
      must(engine->fork_database("a", "fork", {}));
      must(engine->delete_database("fork"));
      must(engine->collect_garbage(0));
      EXPECT_EQ(count(before), before.basis() - 1);
    }
    for (int done = 0; thread < 6 && done < 200;) {
      const int seen = count(db("a"));
      const auto forms =
          fmt::format(R"([[:db/cas {} :item/text "{}" "{}"]])", raw(e), seen, seen + 1);
      done += send(write_of("a", forms), thread) ? 1 : 0;
      // A refusal too is answered only once its cause can be read.
      EXPECT_GT(count(db("a")), seen);
    }
    --counting;
  });
  EXPECT_EQ(count(db("a")), 1200);
  EXPECT_EQ(problems(), "");
}

TEST_F(Threads, ALoneWriteCommitsOnALentThreadOnlyIfThatIsSpared) {
  options.memtable_bytes = options.checkpoint_bytes = kMiB;
  open();
  const auto commits_here = [&](int key, engine::Lend offer) {
    std::promise<std::thread::id> committer;
    engine->submit(
        {put_item("a", key)},
        [&](const engine::Receipts& receipts) {
          must(receipts.at(0));
          committer.set_value(std::this_thread::get_id());
        },
        offer);
    return committer.get_future().get() == std::this_thread::get_id();
  };
  // A thread of the engine that is awake already may get to a write first.
  int key = 0;
  while (key < 1000 && !commits_here(key, lend<true>)) ++key;
  EXPECT_LT(key, 1000);
  EXPECT_FALSE(commits_here(1000, lend<false>));
  EXPECT_EQ(keys().size(), key + 2);
}

TEST_F(Threads, LoneWritesLeaveTheValuesThatReadersHoldUnchanged) {
  constexpr int kWrites = 1500;
  const auto count = [](const Db& at) {
    T items = 0;
    must(at.scan(index::Range::attribute(kItemKey)).for_each([&](const Datom&) { ++items; }));
    return items;
  };
  in_parallel(3, [&](int thread) {
    for (int i = 0; thread == 0 && i < kWrites; ++i) must(send(put_item("a", i * 7 % 1501), i % 2));
    for (T seen = 0; thread != 0 && seen < kWrites; std::this_thread::yield()) {
      const Db held = db("a");
      ASSERT_GE(held.basis(), seen);
      seen = held.basis();
      for (int again = 0; again < 2; ++again) ASSERT_EQ(count(held), seen);
    }
  });
  EXPECT_EQ(problems(), "");
}

TEST_F(Threads, ALoneWriteThatTheDiskRefusesLeavesNoTrace) {
  disk.set_capacity(disk.used());
  std::set<int> acknowledged;
  int key = 0;
  for (; send(put_item("a", key, std::string(9000, 'x')), 1); ++key) acknowledged.insert(key);
  EXPECT_EQ(keys(), acknowledged);
  disk.set_capacity(SimulatedDisk::kUnlimited);
  EXPECT_EQ(must(send(put_item("a", key + 1), 1)).t, key + 1);
  acknowledged.insert(key + 1);
  EXPECT_EQ(keys(), acknowledged);
  EXPECT_EQ(problems(), "");
}

TEST_F(Threads, SubmittedWritesKeepTheirOrderAndWaitForTheIndexer) {
  constexpr int kWrites = 3000;
  std::latch answered(kWrites);
  for (int i = 0; i < kWrites; ++i) {
    engine->submit({put_item("a", i)}, [&, i](engine::Receipts receipts) {
      EXPECT_EQ(must(receipts.at(0)).t, i + 1);
      // A write takes some 350 bytes of the 32 KiB that may be waiting.
      EXPECT_LT(i + 1, must(engine->snapshot("a"))->index_basis + 120);
      answered.count_down();
    });
  }
  answered.wait();
  EXPECT_LT(engine->statistics().journal_syncs, kWrites / 2);
}

TEST_F(Threads, ADiskThatFillsAndEmptiesKeepsExactlyWhatWasAcknowledged) {
  std::mutex mutex;
  std::set<int> acknowledged;
  std::atomic<int> refused = 0;
  in_parallel(5, [&](int thread) {
    for (int i = 0; i < 300; ++i) {
      if (thread == 0 && i % 50 == 10) disk.set_capacity(disk.used());
      if (thread == 0 && i % 50 == 40) disk.set_capacity(SimulatedDisk::kUnlimited);
      const int key = thread * 1000 + i;
      const auto receipt = send(put_item("a", key, std::string(900, 'x')), thread);
      const std::lock_guard lock(mutex);
      receipt ? void(acknowledged.insert(key)) : void(++refused);
      EXPECT_TRUE(receipt || receipt.error().code == Code::kNoSpace);
    }
  });
  EXPECT_GT(refused, 0);
  EXPECT_EQ(keys(), acknowledged);
  crash();
  open();
  EXPECT_EQ(keys(), acknowledged);
  EXPECT_EQ(problems(), "");
}

TEST_F(Threads, ClosingAnswersEveryWrite) {
  std::atomic<int> answers = 0;
  std::atomic<int> committed = 0;
  in_parallel(3, [&](int thread) {
    for (int i = 0; i < 500; ++i) {
      if (thread == 0 && i == 250) must(engine->close());
      engine->submit({put_item("a", thread * 1000 + i)}, [&](engine::Receipts receipts) {
        committed += receipts.at(0) ? 1 : 0;
        ++answers;
      });
    }
  });
  EXPECT_EQ(answers, 1500);
  EXPECT_GE(committed, 250);
  open();
  EXPECT_EQ(keys().size(), committed);
}

TEST_F(Threads, AFullQueueRefusesAtOnce) {
  options.max_queued_writes = 3;
  open();
  std::latch entered(1);
  std::latch released(1);
  engine->submit({put_item("a", 0)}, [&](const engine::Receipts&) {
    entered.count_down();
    released.wait();
  });
  entered.wait();
  engine->submit({put_item("a", 1), put_item("a", 2), put_item("a", 3)},
                 [](const engine::Receipts&) {});
  EXPECT_TRUE(fails_with(engine->transact(put_item("a", 4)), Code::kBusy, "waiting"));
  released.count_down();
  must(engine->close());
  EXPECT_EQ(keys(), (std::set{0, 1, 2, 3}));
}

}  // namespace
}  // namespace varve::test
