#include "net/hadoop/server.h"

#include <fmt/format.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <tuple>
#include <utility>

#include "net/hadoop/frame_buffer.h"
#include "net/hadoop/ipc.h"

namespace varve::net {
namespace {

using ipc::Detail;

constexpr TcpServer::Limits kIpcLimits{.connections = 512, .patience = 30'000};
// Between frames a client may be silent for this many times the patience.
constexpr int kIdleRounds = 20;

// Bounds the memory of all frames that are too large for a connection's own buffer.
class FrameBudget {
 public:
  // Waits for room, and holds it while it exists.
  class Share {
   public:
    Share(FrameBudget& budget, std::size_t size) : budget_(budget), size_(size) {
      std::unique_lock lock(budget_.mutex_);
      budget_.freed_.wait(lock, [this] { return budget_.free_ >= size_; });
      budget_.free_ -= size_;
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() {
      const std::scoped_lock lock(budget_.mutex_);
      budget_.free_ += size_;
      budget_.freed_.notify_all();
    }

   private:
    FrameBudget& budget_;
    std::size_t size_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::size_t free_ = 2 * ipc::kMaxRequestBytes;
};

// One connection. Any failure ends it.
class Conversation {
 public:
  Conversation(TcpStream stream, journal::Node& node, FrameBudget& budget)
      : stream_(stream), node_(node), budget_(budget) {}

  Status run() {
    VARVE_TRY(read_preamble());
    for (;;) {
      VARVE_ASSIGN(const std::string_view frame, read_frame());
      VARVE_TRY(answer(frame));
      input_.trim();
      share_.reset();
    }
  }

 private:
  Status read_preamble() {
    std::array<char, ipc::kPreambleBytes> bytes{};
    for (std::span<char> rest = bytes; !rest.empty();) {
      VARVE_ASSIGN(const std::size_t size, stream_.read(rest));
      rest = rest.subspan(size);
    }
    const std::string_view preamble(bytes.data(), bytes.size());
    if (preamble.starts_with("GET ")) {
      VARVE_TRY(stream_.write(
          "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
          "This port speaks Hadoop IPC. The journal node's HTTP port is another.\n"));
      return fail(Code::kInvalid, "not Hadoop IPC");
    }
    if (!preamble.starts_with(ipc::kMagic) || bytes[4] != ipc::kVersion) {
      return reject({}, Detail::kIpcVersion, "this journal node speaks Hadoop IPC, version 9");
    }
    const auto authentication = static_cast<std::uint8_t>(bytes[6]);
    sasl_offered_ = authentication == ipc::kSaslAuthentication;
    if (sasl_offered_ || authentication == ipc::kNoAuthentication) return {};
    return reject({}, Detail::kBadHeader, "the kind of authentication is unknown");
  }

  Result<std::string_view> read_frame() {
    for (int silences = 0;;) {
      const std::size_t size = input_.announced().value_or(0);
      if (size > (introduced_ ? ipc::kMaxRequestBytes : ipc::FrameBuffer::kKeptBytes)) {
        return reject({}, Detail::kBadHeader, fmt::format("{} bytes is too long a frame", size));
      }
      if (const std::optional<std::string_view> frame = input_.take()) return *frame;
      if (size > ipc::FrameBuffer::kKeptBytes && !share_) share_.emplace(budget_, size);
      Result<std::size_t> got = stream_.read(input_.space());
      if (got) {
        input_.filled(*got);
      } else if (got.error().code != Code::kTimeout || !introduced_ || !input_.empty() ||
                 ++silences == kIdleRounds) {
        return std::unexpected(std::move(got).error());
      }
    }
  }

  Status answer(std::string_view frame) {
    ipc::Caller caller;
    const auto rest = ipc::parse_header(frame, caller);
    if (!rest) return refuse(caller, rest.error());
    if (caller.call_id >= 0 && introduced_) return call(caller, *rest);
    if (caller.call_id == ipc::kPingId) return {};
    if (caller.call_id == ipc::kSaslId && sasl_offered_ && ipc::is_sasl_negotiation(*rest)) {
      sasl_offered_ = false;
      return stream_.write(ipc::sasl_waiver_frame());
    }
    if (caller.call_id == ipc::kContextId && !introduced_ && !sasl_offered_) {
      introduced_ = ipc::is_context(*rest);
      if (introduced_) return {};
      return reject(caller, Detail::kUndecodable, "the connection's context is malformed");
    }
    return reject(caller, Detail::kBadHeader,
                  fmt::format("a frame with call id {} is out of place", caller.call_id));
  }

  Status call(const ipc::Caller& caller, std::string_view rest) {
    const auto call = ipc::parse_call(rest);
    if (!call) return refuse(caller, call.error());
    const journal::Answer answer = node_.call(call->method, call->request);
    if (answer) return stream_.write(ipc::success_frame(caller, *answer));
    return refuse(caller, {Detail::kApplication, answer.error().exception, answer.error().message});
  }

  Status refuse(const ipc::Caller& caller, const ipc::Fault& fault) {
    VARVE_TRY(stream_.write(ipc::fault_frame(caller, fault)));
    return fault.is_fatal() ? fail(Code::kInvalid, fault.message) : Status();
  }

  std::unexpected<Error> reject(const ipc::Caller& caller, Detail detail, std::string message) {
    return std::unexpected(refuse(caller, ipc::framing_fault(detail, std::move(message))).error());
  }

  TcpStream stream_;
  journal::Node& node_;
  FrameBudget& budget_;
  std::optional<FrameBudget::Share> share_;
  ipc::FrameBuffer input_;
  bool sasl_offered_ = false;
  bool introduced_ = false;  // by its context
};

}  // namespace

std::unique_ptr<TcpServer> serve_hadoop_ipc(TcpListener listener, journal::Node& node,
                                            const AllowList* allowed) {
  return TcpServer::start(
      std::move(listener), kIpcLimits,
      [&node, allowed, budget = std::make_shared<FrameBudget>()](TcpStream stream) {
        if (allowed != nullptr && !allowed->admits(stream.socket())) return;
        // The client has been told why it ended, if it was still listening.
        std::ignore = Conversation(stream, node, *budget).run();
      });
}

}  // namespace varve::net
