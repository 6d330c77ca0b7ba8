#include <fmt/format.h>

#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "net/grpc/varve_codec.h"
#include "service/write_stream.h"
#include "service/writes.h"

namespace varve::net {
namespace {

Result<std::vector<service::Write>> read_writes(const std::string& bytes,
                                                const std::string& author) {
  VARVE_ASSIGN(const auto request, parse<v1::TransactRequest>(bytes));
  if (std::cmp_greater(request.writes_size(), kMaxWritesPerRequest)) {
    return fail(Code::kLimit,
                fmt::format("a request has {} writes, and the limit is {}", request.writes_size(),
                            kMaxWritesPerRequest),
                {}, "send them in several requests");
  }
  std::vector<service::Write> writes;
  writes.reserve(request.writes_size());
  for (const v1::Write& write : request.writes()) {
    VARVE_ASSIGN(writes.emplace_back(), write_from_wire(write));
    writes.back().author = author;
  }
  return writes;
}

class TransactStream final : public Session {
 public:
  TransactStream(const service::Host& host, std::string author, Spawn spawn)
      : engine_(host.engine), author_(std::move(author)) {
    if (host.router == nullptr || !spawn) return;
    routed_ = std::make_shared<service::WriteStream>(*host.router, std::move(spawn),
                                                     kMaxWritesPerRequest);
  }

  Result<std::optional<std::size_t>> take(const std::string& request, bool idle,
                                          const Reply& reply) override {
    VARVE_ASSIGN(std::vector<service::Write> writes, read_writes(request, author_));
    const std::size_t count = writes.size();
    const bool chained = count > 0 && writes.front().needs_previous;
    if (chained && !idle) return std::nullopt;
    const auto done = [this, reply](service::WriteStream::Answer given) {
      reply([this, given = std::move(given)]() mutable { return answer(std::move(given)); });
    };
    if (routed_) {
      routed_->submit(std::move(writes), done, chained && last_refused_, lend_thread);
    } else {
      service::submit(engine_, writes, done, chained && last_refused_, lend_thread);
    }
    return count;
  }

 private:
  std::string answer(service::WriteStream::Answer given) {
    v1::TransactResponse response;
    for (const Result<service::Commit>& outcome : service::to_outcomes(std::move(given))) {
      last_refused_ = !outcome;
      to_wire(outcome, *response.add_outcomes());
    }
    return response.SerializeAsString();
  }

  engine::Engine& engine_;
  const std::string author_;
  std::shared_ptr<service::WriteStream> routed_;  // in a cluster
  bool last_refused_ = false;
};

}  // namespace

std::unique_ptr<Session> open_transact_stream(const service::Host& host,
                                              const service::Caller& caller, Spawn spawn) {
  return std::make_unique<TransactStream>(host, caller->name, std::move(spawn));
}

}  // namespace varve::net
