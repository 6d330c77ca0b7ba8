#include "sync/view.h"

#include <algorithm>

#include "sync/shapes/advance.h"
#include "where/meter.h"

namespace varve::sync {
namespace shapes {
namespace {

class HeldView final : public View {
 public:
  explicit HeldView(Holdings filled)
      : holdings_(std::move(filled)), blocking_at_first_(holdings_.count(&HeldTable::blocking)) {}

  [[nodiscard]] bool holds(std::size_t table, EntityId row) const override {
    const auto found = std::ranges::find(holdings_.tables, table, &HeldTable::place);
    return found != holdings_.tables.end() && found->held.contains(row);
  }

  [[nodiscard]] std::vector<Rows> rows() const override {
    std::vector<Rows> all(holdings_.layout->tables.size());
    for (const HeldTable& table : holdings_.tables) all[table.place] = table.held.to_vector();
    return all;
  }

  Result<std::optional<Moves>> advance(const Step& step, std::size_t budget) override {
    most_referred_ = std::max(most_referred_, holdings_.count(&HeldTable::referred));
    const Cancellation never;
    Work work(budget, never);
    const where::Meter meter(budget, never);
    Result<Moves> moves = advance_holdings(holdings_, step.state(), work);
    if (work.exhausted() || meter.exhausted() || (moves && is_bloated())) return std::nullopt;
    if (!moves) return std::unexpected(std::move(moves).error());
    return *std::move(moves);
  }

  Holdings& holdings() { return holdings_; }

 private:
  // Blocking rows that no longer keep anything out are shed by opening the view anew.
  [[nodiscard]] bool is_bloated() const {
    constexpr std::size_t kSpareRows = 4096;
    return holdings_.count(&HeldTable::blocking) >
           2 * blocking_at_first_ + most_referred_ + kSpareRows;
  }

  Holdings holdings_;
  std::size_t blocking_at_first_;
  std::size_t most_referred_ = 0;
};

}  // namespace

Holdings& holdings_of(View& view) { return static_cast<HeldView&>(view).holdings(); }

}  // namespace shapes

Result<std::unique_ptr<View>> View::open(const Stage& stage, const Selection& selection,
                                         const Limits& limits, const Cancellation& stop) {
  const where::Meter meter(SIZE_MAX, stop);  // so that it can stop within a row
  VARVE_ASSIGN(shapes::Holdings holdings, shapes::plan_holdings(stage, selection, limits));
  VARVE_TRY(shapes::fill_holdings(holdings, stage, SIZE_MAX, stop));
  return std::make_unique<shapes::HeldView>(std::move(holdings));
}

Result<bool> is_too_large(const Stage& stage, const Selection& selection, std::size_t most,
                          const Limits& limits, const Cancellation& stop) {
  const where::Meter meter(SIZE_MAX, stop);
  VARVE_ASSIGN(shapes::Holdings holdings, shapes::plan_holdings(stage, selection, limits));
  VARVE_ASSIGN(const bool fits, shapes::fill_holdings(holdings, stage, most, stop));
  return !fits;
}

}  // namespace varve::sync
