#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "engine/engine.h"
#include "service/router.h"

namespace varve::service {

// One client's batches of writes in a cluster, which commit in the order given however the lead
// moves. While this server leads they go straight to its engine. Otherwise, or once one has been
// turned away, they queue, and a borrowed thread delivers all that have gathered at once.
// Ownership: work in hand keeps it alive. Threads: any, with one submit at a time.
class WriteStream : public std::enable_shared_from_this<WriteStream> {
 public:
  // Receipts are passed on as they are, to spare the committing thread.
  using Answer = std::variant<engine::Receipts, Outcomes>;
  // Called once, as Engine::submit's is. Batches may be answered in any order.
  using Done = std::function<void(Answer)>;
  // Runs a task on a thread that may wait, or refuses it.
  using Spawn = std::function<Status(std::move_only_function<void()>)>;

  // One delivery has at most `max_writes`, and so must each batch.
  WriteStream(Router& router, Spawn spawn, std::size_t max_writes)
      : router_(router), spawn_(std::move(spawn)), max_writes_(max_writes) {}

  // If the first write needs the previous one, every earlier batch must have been answered.
  void submit(std::vector<Write> writes, Done done, bool after_refusal, engine::Lend lend);

 private:
  struct Batch {
    std::vector<Write> writes;
    bool after_refusal = false;
    Done done;
    Outcomes outcomes;       // so far
    bool overtaken = false;  // by a later batch, so that it cannot be sent again
  };

  void on_receipts(std::uint64_t number, Batch& batch, engine::Receipts receipts);
  void start_delivering(std::unique_lock<std::mutex> lock);
  void deliver_queue(const Status& admitted);
  std::vector<Batch> take_group();

  Router& router_;
  const Spawn spawn_;
  const std::size_t max_writes_;

  std::mutex mutex_;
  std::uint64_t submitted_ = 0;
  std::size_t in_engine_ = 0;
  std::uint64_t last_placed_ = 0;  // the last batch with a write that holds its place
  std::map<std::uint64_t, Batch> queue_;
  bool delivering_ = false;
};

Outcomes to_outcomes(WriteStream::Answer answer);

}  // namespace varve::service
