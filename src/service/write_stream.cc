#include "service/write_stream.h"

#include <algorithm>
#include <iterator>

#include "service/writes.h"

namespace varve::service {
namespace {

constexpr std::size_t kGroupBytes = 4 * kMiB;

std::size_t bytes_of(const std::vector<Write>& writes) {
  std::size_t bytes = 0;
  for (const Write& write : writes) {
    bytes += write.database.size() + write.forms.bytes.size() + write.forms.origin.size() +
             write.key.size();
    if (!write.rows) continue;
    for (const RowBatch::Field& field : write.rows->fields) bytes += field.cells.memory();
  }
  return bytes;
}

}  // namespace

void WriteStream::submit(std::vector<Write> writes, Done done, bool after_refusal,
                         engine::Lend lend) {
  Batch batch{std::move(writes), after_refusal, std::move(done)};
  std::unique_lock lock(mutex_);
  const std::uint64_t number = ++submitted_;
  if (delivering_ || !queue_.empty() || !router_.leads()) {
    batch.outcomes.assign(batch.writes.size(), fail(Code::kNoLeader, {}));
    queue_.emplace(number, std::move(batch));
    return start_delivering(std::move(lock));
  }
  ++in_engine_;
  lock.unlock();
  const auto kept = std::make_shared<Batch>(std::move(batch));
  const auto answered = [self = shared_from_this(), number, kept](engine::Receipts receipts) {
    self->on_receipts(number, *kept, std::move(receipts));
  };
  service::submit(router_.member().engine(), kept->writes, answered, after_refusal, lend);
}

void WriteStream::on_receipts(std::uint64_t number, Batch& batch, engine::Receipts receipts) {
  bool placed = false;
  bool settled = true;
  for (std::size_t i = 0; i < receipts.size(); ++i) {
    const Error* const error = receipts[i] ? nullptr : &receipts[i].error();
    placed = placed || holds_its_place(batch.writes[i], error);
    settled = settled && (error == nullptr ||
                          (error->code != Code::kNoLeader && error->code != Code::kInDoubt));
  }
  std::unique_lock lock(mutex_);
  --in_engine_;
  if (placed) last_placed_ = std::max(last_placed_, number);
  if (settled) {
    start_delivering(std::move(lock));
    return batch.done(std::move(receipts));
  }
  batch.outcomes = to_outcomes(std::move(receipts));
  queue_.emplace(number, std::move(batch));
  start_delivering(std::move(lock));
}

// Not before the engine has answered all that it has, since any of that may have to go first.
void WriteStream::start_delivering(std::unique_lock<std::mutex> lock) {
  if (delivering_ || in_engine_ > 0 || queue_.empty()) return;
  delivering_ = true;
  lock.unlock();
  const Status spawned = spawn_([self = shared_from_this()] { self->deliver_queue({}); });
  if (!spawned) deliver_queue(spawned);
}

void WriteStream::deliver_queue(const Status& admitted) {
  for (std::vector<Batch> group = take_group(); !group.empty(); group = take_group()) {
    std::vector<Write> writes;
    Outcomes earlier;
    for (Batch& batch : group) {
      std::ranges::move(batch.writes, std::back_inserter(writes));
      std::ranges::move(batch.outcomes, std::back_inserter(earlier));
    }
    Delivery delivery(std::move(writes), group.front().after_refusal);
    earlier.erase(earlier.begin(), earlier.end() - std::ssize(delivery.unsettled()));
    if (!delivery.record(std::move(earlier)) && !group.front().overtaken) {
      if (admitted) {
        router_.deliver(delivery);
      } else {
        std::ignore = delivery.record(admitted.error());  // which settles them
      }
    }
    const Outcomes outcomes = std::move(delivery).finish();
    auto next = outcomes.begin();
    for (const Batch& batch : group) {
      const auto first = std::exchange(next, next + std::ssize(batch.writes));
      batch.done(Outcomes(first, next));
    }
  }
}

// An empty group ends the delivering.
std::vector<WriteStream::Batch> WriteStream::take_group() {
  const std::scoped_lock lock(mutex_);
  std::vector<Batch> group;
  std::size_t writes = 0;
  std::size_t bytes = 0;
  while (!queue_.empty() && (group.empty() || !group.front().overtaken)) {
    auto& [number, batch] = *queue_.begin();
    writes += batch.writes.size();
    bytes += bytes_of(batch.writes);
    if (!group.empty() && (writes > max_writes_ || bytes > kGroupBytes)) break;
    batch.overtaken = number < last_placed_;
    group.push_back(std::move(batch));
    queue_.erase(queue_.begin());
  }
  delivering_ = !group.empty();
  return group;
}

Outcomes to_outcomes(WriteStream::Answer answer) {
  if (auto* const outcomes = std::get_if<Outcomes>(&answer)) return std::move(*outcomes);
  return to_outcomes(std::get<engine::Receipts>(std::move(answer)));
}

}  // namespace varve::service
