#include <fmt/format.h>

#include "net/grpc/handlers.h"
#include "net/grpc/services.h"
#include "net/grpc/varve_codec.h"
#include "service/writes.h"

namespace varve::net {
namespace {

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

class TransactStream final : public Session {
 public:
  explicit TransactStream(engine::Engine& engine) : engine_(engine) {}

  Result<std::optional<std::size_t>> take(const std::string& request, bool idle,
                                          const Reply& reply) override {
    VARVE_ASSIGN(std::vector<service::Write> writes, read_writes(request));
    const std::size_t count = writes.size();
    const bool chained = count > 0 && writes.front().needs_previous;
    if (chained && !idle) return std::nullopt;
    const auto done = [this, reply](engine::Receipts receipts) {
      reply(
          [this, receipts = std::move(receipts)]() mutable { return answer(std::move(receipts)); });
    };
    service::submit(engine_, std::move(writes), done, chained && last_refused_);
    return count;
  }

 private:
  std::string answer(engine::Receipts receipts) {
    v1::TransactResponse response;
    for (Result<engine::Receipt>& receipt : receipts) {
      last_refused_ = !receipt;
      to_wire(service::to_outcome(std::move(receipt)), *response.add_outcomes());
    }
    return response.SerializeAsString();
  }

  engine::Engine& engine_;
  bool last_refused_ = false;
};

}  // namespace

std::unique_ptr<Session> open_transact_stream(engine::Engine& engine) {
  return std::make_unique<TransactStream>(engine);
}

}  // namespace varve::net
