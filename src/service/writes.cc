#include "service/writes.h"

#include <fmt/format.h>

#include "service/sources.h"

namespace varve::service {
namespace {

Result<edn::Form> read_forms(const Write& write, const Limits& limits, SourceReader& reader) {
  const Source& source = write.forms;
  if (write.rows) {
    if (source.bytes.empty()) return edn::Form();
    return fail(Code::kInvalid, "a write has both forms and rows", {}, "send them apart");
  }
  if (source.bytes.size() <= limits.max_transaction_bytes) return reader.read(source);
  return fail(Code::kLimit,
              fmt::format("the transaction takes {} bytes, and the limit is {}",
                          source.bytes.size(), limits.max_transaction_bytes),
              source.origin, "split it, or raise --max-transaction-bytes");
}

// What is needed to answer a list of writes, once the engine has answered those that parsed.
class Batch {
 public:
  // Returns the writes for the engine.
  std::vector<engine::Write> parse(std::span<const Write> writes, const Limits& limits,
                                   bool after_refusal) {
    std::vector<engine::Write> parsed;
    parsed.reserve(writes.size());
    entries_.reserve(writes.size());
    for (const Write& write : writes) {
      const bool cancelled = write.needs_previous && after_refusal;
      Entry& entry = entries_.emplace_back(SourceReader(limits));
      auto forms = cancelled ? previous_was_refused() : read_forms(write, limits, entry.reader);
      after_refusal = !forms;
      if (!forms) {
        entry.refusal = std::move(forms).error();
        continue;
      }
      parsed.push_back({.database = write.database,
                        .forms = *std::move(forms),
                        .expected_basis = write.expected_basis,
                        .key = write.key,
                        .needs_previous = write.needs_previous,
                        .rows = write.rows ? std::optional(*write.rows) : std::nullopt,
                        .author = write.author});
    }
    return parsed;
  }

  [[nodiscard]] engine::Receipts answer(engine::Receipts from_engine) const {
    engine::Receipts receipts;
    receipts.reserve(entries_.size());
    auto next = from_engine.begin();
    for (const Entry& entry : entries_) {
      receipts.push_back(entry.refusal ? std::unexpected(*entry.refusal)
                                       : entry.reader.located(std::move(*next++)));
    }
    return receipts;
  }

 private:
  struct Entry {
    SourceReader reader;
    std::optional<Error> refusal;
  };
  std::vector<Entry> entries_;
};

}  // namespace

engine::Receipts transact(engine::Engine& engine, std::span<const Write> writes) {
  Batch batch;
  auto parsed = batch.parse(writes, engine.options().limits, false);
  return batch.answer(parsed.empty() ? engine::Receipts{} : engine.transact(std::move(parsed)));
}

void submit(engine::Engine& engine, std::span<const Write> writes,
            std::function<void(engine::Receipts)> done, bool after_refusal, engine::Lend lend) {
  Batch batch;
  auto parsed = batch.parse(writes, engine.options().limits, after_refusal);
  if (parsed.empty()) return done(batch.answer({}));
  engine.submit(
      std::move(parsed),
      [batch = std::move(batch), done = std::move(done)](engine::Receipts receipts) {
        done(batch.answer(std::move(receipts)));
      },
      lend);
}

Result<Commit> to_outcome(Result<engine::Receipt> receipt) {
  if (!receipt) return std::unexpected(std::move(receipt).error());
  return Commit{receipt->t, receipt->instant, std::move(receipt->tempids), receipt->datoms.size(),
                receipt->repeated};
}

std::vector<Result<Commit>> to_outcomes(engine::Receipts receipts) {
  std::vector<Result<Commit>> outcomes;
  outcomes.reserve(receipts.size());
  for (Result<engine::Receipt>& receipt : receipts)
    outcomes.push_back(to_outcome(std::move(receipt)));
  return outcomes;
}

std::unexpected<Error> previous_was_refused() {
  return fail(Code::kCancelled, "the transaction before this one was refused");
}

}  // namespace varve::service
