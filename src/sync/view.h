#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "sync/layout.h"
#include "wire/varve_sync.pb.h"

// Which rows a device holds, and how that changes. It follows from the database alone.
//
// A row is readable if its table's rule holds and every row that it refers to is readable. A shape
// selects readable rows, and a view holds those with everything that they refer to.
namespace varve::sync {

struct Selection {
  std::vector<v1::DeviceShape> shapes;
  where::Claims claims;
};

// Equal for selections that hold the same rows for as long as the layout lasts.
std::string selection_key(const Layout& layout, const Selection& selection);

struct ShapeFault {
  enum class Kind : std::uint8_t { kTable, kWhere, kInclude };
  Kind kind = Kind::kTable;
  std::string message;  // for the device, so it names nothing that is not listed
};

// Why the layout does not allow the shape, which then selects nothing. A shape of kRefusalsTable is
// allowed, and empty.
std::optional<ShapeFault> check_shape(const Layout& layout, const v1::DeviceShape& shape,
                                      const Limits& limits);

// What happened to the row of one key. kLeastEntity stands for a side on which it is not held. If
// it is held on both, its listed cells or its tags may differ.
struct RowMove {
  EntityId before = index::kLeastEntity;
  EntityId after = index::kLeastEntity;
  bool deleted = false;  // it left because no row has its key any more
};
// By table, as in the later layout; trailing ones may be left out. No key comes twice.
using Moves = std::vector<std::vector<RowMove>>;

// The rows that some transactions touched, read once for all views.
// Ownership: it keeps both stages. Threads: one.
class Step {
 public:
  // The stages have one layout. `only` is the transaction between them, with its hidden datoms, if
  // there is just one; it must outlive the step.
  static Result<Step> between(const Stage& from, const Stage& to, const Transaction* only);
  Step(Step&& other) noexcept;
  Step& operator=(Step&& other) noexcept;
  ~Step();

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  explicit Step(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// A selection's rows. It keeps no database value, and stays true through every step that does not
// touch it. Threads: one at a time.
class View {
 public:
  // Its work follows the number of rows held, where indexes allow.
  static Result<std::unique_ptr<View>> open(const Stage& stage, const Selection& selection,
                                            const Limits& limits, const Cancellation& stop);
  virtual ~View() = default;

  // Of an entity that is a row of the table, which is enabled.
  [[nodiscard]] virtual bool holds(std::size_t table, EntityId row) const = 0;
  // By table, sorted.
  [[nodiscard]] virtual std::vector<std::vector<EntityId>> rows() const = 0;
  // Moves to the step's end, with work that follows the rows affected. Nothing if that would take
  // more than about `budget` rows; the view is then useless, as it is after an error.
  virtual Result<std::optional<Moves>> advance(const Step& step, std::size_t budget) = 0;
};

// Whether the selection's view would hold more than `most` rows. It stops once it knows.
Result<bool> is_too_large(const Stage& stage, const Selection& selection, std::size_t most,
                          const Limits& limits, const Cancellation& stop);

// A view, and where it stands.
struct ViewAt {
  const Stage& stage;
  View& view;
};

// What makes a device that holds `from` hold `to`, a stage that is no earlier in the same history.
// Selections and layouts may differ. A row that both hold is left out unless it may have changed.
Result<Moves> difference(const ViewAt& from, const ViewAt& to, const Cancellation& stop);

// Finds the views that a step touches, without looking at the others. Its views have one layout.
// Ownership: it does not own them. Threads: one.
class Interests {
 public:
  Interests();
  ~Interests();

  // Adds it, or takes note that it has advanced.
  void put(View& view);
  void remove(View& view);
  // Each once. It may include some that turn out unaffected.
  Result<std::vector<View*>> touched_by(const Step& step);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace varve::sync
