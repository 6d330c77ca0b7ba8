#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "engine/maintenance.h"
#include "engine/pipeline.h"
#include "engine/write.h"

namespace varve::engine {

struct WriteCounters {
  std::atomic<std::uint64_t> transactions = 0;
  std::atomic<std::uint64_t> refusals = 0;
};

// One call's writes. `done` is called once.
class WriteJob final : public Job {
 public:
  WriteJob(std::vector<Write> writes, std::function<void(Receipts)> done, Maintenance& maintenance,
           WriteCounters& counters);

  [[nodiscard]] bool is_ready(const Ledger& ledger) const override;
  void stage(Ledger& ledger) override;
  void finish(const Status& outcome) override;

 private:
  Result<Receipt> stage(const Write& write, Ledger& ledger) const;

  std::vector<Write> writes_;
  Receipts receipts_;
  std::function<void(Receipts)> done_;
  Maintenance& maintenance_;
  WriteCounters& counters_;
};

}  // namespace varve::engine
