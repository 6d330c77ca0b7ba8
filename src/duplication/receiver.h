#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "duplication/messages.h"
#include "duplication/site.h"
#include "engine/mirror.h"
#include "storage/screen.h"

namespace varve::duplication {

// What the streams into one server share: which databases are being fed. Threads: any.
class Reception {
 public:
  explicit Reception(const Site& site) : site_(site) {}

  [[nodiscard]] const Site& site() const { return site_; }
  void note_fed(const std::string& database);
  // Within the last few heartbeats.
  [[nodiscard]] bool is_fed(const std::string& database);

 private:
  const Site& site_;
  std::mutex mutex_;
  std::map<std::string, Millis> fed_at_;
};

// A follower's side of one connection. It uses the engine, and has no socket, thread or timer.
// It trusts nothing that arrives. Threads: one.
class Receiver {
 public:
  // Gets each receipt, in order, on any thread. It must be quick.
  using Answer = std::function<void(const v1::ShipReceipt&)>;

  // Says whether the sender may feed the database that it names, before anything is done there.
  using Admit = std::function<Status(const std::string& database)>;

  Receiver(Reception& reception, Answer answer, const Cancellation& stop, Admit admit = {});
  // Waits until all that it took is answered.
  ~Receiver();

  // Waits while too much is uncommitted. False once there has been a refusal: the stream is over.
  bool take(const std::string& frame);

 private:
  Status take(v1::Shipment& shipment);
  Result<v1::ShipReceipt> greet(const v1::Shipment::Hello& hello);
  Status append(const v1::Shipment::Batch& batch);
  Result<v1::ShipReceipt> copy(v1::Shipment& shipment);
  Status follow_from(const Db& db);
  Result<v1::ShipReceipt> holdings();
  void wait_until_below(std::size_t bytes);
  void answer(const Result<v1::ShipReceipt>& receipt, std::size_t bytes = 0);

  Reception& reception_;
  const Site& site_;
  engine::Mirror mirror_;
  const Answer answer_;
  const Cancellation& stop_;
  const Admit admit_;
  Reassembler reassembler_;
  std::optional<engine::Mirror::Place> place_;  // of the next shipment, after the hello
  storage::LogScreen screen_;
  std::optional<engine::Image> image_;

  std::mutex mutex_;
  std::condition_variable answered_;
  std::size_t uncommitted_bytes_ = 0;
  bool refused_ = false;
};

}  // namespace varve::duplication
