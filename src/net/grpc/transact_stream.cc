#include <fmt/format.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "net/grpc/varve_codec.h"
#include "service/writes.h"

namespace varve::net {
namespace {

// The stream is not read while this much of it is unanswered.
constexpr std::size_t kWindowWrites = 4096;
constexpr std::size_t kWindowBytes = 4 * kMiB;

// The requests of one stream that the engine has in hand. It may answer them in any order, as it
// does when it refuses one at once; the client gets the responses in the order of its requests.
class Pipeline {
 public:
  Pipeline(engine::Engine& engine, Call& call) : engine_(engine), call_(call) {}
  // Whatever ends the stream, what was submitted is answered first.
  ~Pipeline() { drain(); }

  Status wait_for_room() {
    {
      std::unique_lock lock(mutex_);
      answered_.wait(lock, [this] { return writes_ < kWindowWrites && bytes_ < kWindowBytes; });
    }
    return call_.wait_for_room();
  }

  void submit(std::vector<service::Write> writes, std::size_t bytes) {
    const bool after_refusal = !writes.empty() && writes.front().needs_previous && !drain();
    Slot& slot = reserve(writes.size(), bytes);
    const auto done = [this, &slot](engine::Receipts receipts) {
      call_.post([this, &slot, receipts = std::move(receipts)]() mutable {
        answer(slot, std::move(receipts));
      });
    };
    service::submit(engine_, std::move(writes), done, after_refusal);
  }

 private:
  struct Slot {
    std::size_t writes = 0;
    std::size_t bytes = 0;
    std::optional<std::string> response;
    std::optional<bool> last_committed;  // nothing if it has no writes
  };

  // Waits for every answer, and returns false if the last write was refused.
  bool drain() {
    std::unique_lock lock(mutex_);
    answered_.wait(lock, [this] { return slots_.empty(); });
    return last_committed_;
  }

  Slot& reserve(std::size_t writes, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    Slot& slot = slots_.emplace_back(Slot{std::max<std::size_t>(writes, 1), bytes});
    writes_ += slot.writes;
    bytes_ += slot.bytes;
    return slot;
  }

  void answer(Slot& slot, engine::Receipts receipts) {
    std::optional<bool> last_committed;
    v1::TransactResponse response;
    for (Result<engine::Receipt>& receipt : receipts) {
      last_committed = receipt.has_value();
      to_wire(service::to_outcome(std::move(receipt)), *response.add_outcomes());
    }
    const std::scoped_lock lock(mutex_);
    slot.response = response.SerializeAsString();
    slot.last_committed = last_committed;
    for (; !slots_.empty(); slots_.pop_front()) {
      Slot& oldest = slots_.front();
      if (!oldest.response) break;
      call_.send(*std::move(oldest.response));
      last_committed_ = oldest.last_committed.value_or(last_committed_);
      writes_ -= oldest.writes;
      bytes_ -= oldest.bytes;
    }
    answered_.notify_one();
  }

  engine::Engine& engine_;
  Call& call_;
  std::mutex mutex_;
  std::condition_variable answered_;
  std::deque<Slot> slots_;
  std::size_t writes_ = 0;
  std::size_t bytes_ = 0;
  bool last_committed_ = true;
};

Result<std::vector<service::Write>> read_writes(const std::string& bytes) {
  VARVE_ASSIGN(const auto request, parse<v1::TransactRequest>(bytes));
  if (std::cmp_greater(request.writes_size(), kMaxWritesPerRequest)) {
    return fail(Code::kLimit,
                fmt::format("a request has {} writes, and the limit is {}", request.writes_size(),
                            kMaxWritesPerRequest),
                {}, "send them in several requests");
  }
  std::vector<service::Write> writes;
  writes.reserve(request.writes_size());
  for (const v1::Write& write : request.writes()) writes.push_back(from_wire(write));
  return writes;
}

}  // namespace

Status serve_transact_stream(engine::Engine& engine, Call& call) {
  Pipeline pipeline(engine, call);
  while (true) {
    VARVE_TRY(pipeline.wait_for_room());
    VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
    if (!bytes) return {};
    VARVE_ASSIGN(std::vector<service::Write> writes, read_writes(*bytes));
    pipeline.submit(std::move(writes), bytes->size());
  }
}

}  // namespace varve::net
