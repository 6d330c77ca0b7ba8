#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "net/grpc/channel.h"
#include "net/grpc/client.h"

namespace varve::net {

// A client's servers: it finds the leader among them, and tries again elsewhere when that is safe.
// Threads: any.
class ServerList {
 public:
  enum class Effect : std::uint8_t {
    kRead,
    kChange,            // repeated only if nothing was done
    kRepeatableChange,  // repeated when in doubt too
  };

  // One try, at one server.
  struct Attempt {
    // A server that cannot be reached gives Code::kNoLeader.
    [[nodiscard]] Result<std::unique_ptr<ClientCall>> call(const std::string& path) const;
    // Returns once the server's reads show every write that any server has answered.
    [[nodiscard]] Status sync() const;

    Channel& channel;
    const Vigil& vigil;
    const Cancellation& stop;
    bool progressed = false;  // so the time for retries starts afresh
    bool last = false;        // something was passed on that another try would pass on again
  };

  explicit ServerList(RemoteOptions options);
  ~ServerList();

  // Calls `attempt` until it succeeds or fails for good, no server answers, or the time for retries
  // is up. A doubt about a change outlasts later failures.
  Status persist(Effect effect, const Cancellation& stop,
                 const std::function<Status(Attempt&)>& attempt);
  // The same for a read, which first has the server catch up if the options ask for that.
  Status read(const Cancellation& stop, const std::function<Status(Attempt&)>& attempt);

 private:
  struct Choice {
    Channel* channel = nullptr;
    std::uint64_t epoch = 0;  // that it knew of when it was chosen
  };

  Result<Choice> choose(const Cancellation& stop);
  Result<Choice> search(const Cancellation& stop);
  bool is_replaced(Choice quiet);
  void look_for_successor(Choice quiet);

  const RemoteOptions options_;
  Vigil vigil_;
  std::vector<std::unique_ptr<Channel>> channels_;
  std::mutex mutex_;
  Choice chosen_;

  Cancellation closing_;
  std::mutex lookout_mutex_;
  Choice successor_;  // the newest leader that the lookout has found
  bool looking_ = false;
  std::jthread lookout_;  // last, so that it ends before what it uses
};

}  // namespace varve::net
