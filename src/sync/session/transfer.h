#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sync/hub.h"
#include "sync/session/echo.h"
#include "sync/session/lsn.h"
#include "sync/session/row_writer.h"

// The one way in which a device that is not following commits is brought to the present.
namespace varve::sync::session {

// A view, with what it takes to tell whether it is still the right one.
struct Holding {
  std::unique_ptr<View> view;  // may be null
  std::string key;             // selection_key()
  where::Claims claims;
  T layout = 0;  // its Layout::since
};

// A committed change of a device's subscriptions, which it has yet to get the rows of.
struct ShapeChange {
  enum class Kind : std::uint8_t { kResume, kSubscribe, kUnsubscribe };

  Kind kind = Kind::kResume;
  T t = 0;                       // the subscriptions are those after this transaction
  std::vector<std::string> ids;  // of the subscriptions, as the device is to hear them
  std::vector<std::string> requests;
  // A subscription whose rows could not be counted in time for the answer.
  std::optional<std::vector<v1::DeviceShape>> uncounted;
};

// What has been sent to a device.
struct Progress {
  Lsn lsn;  // its timeline is not kept up to date
  // Set until a device that came without an LSN has had its migrations. It may be empty.
  std::optional<std::string> schema_version;
  std::optional<T> announced;  // the Layout::since of the relations that it has
  std::uint64_t transactions = 0;
  std::string secret;  // the device's

  [[nodiscard]] std::string sealed_lsn() const { return encode_lsn(lsn, secret); }
};

struct Errand {
  std::string device;
  Vintage vintage = Vintage::kCurrent;
  Limits limits;
  HubOptions options;
  Stage to;
  Progress progress;
  Holding holding;                         // at `progress`
  std::shared_ptr<const v1::Upload> echo;  // dealt with by `to`; may be null
  std::optional<ShapeChange> change;       // likewise
};

// For a subscription of more than `most` rows.
std::string too_large_message(std::size_t most);

// Relations, migrations, the net difference with any echo, then the rows of any change.
// Ownership: it keeps the stages that it reads. Threads: one at a time.
class Transfer {
 public:
  explicit Transfer(Errand errand) : errand_(std::move(errand)) {}

  // The next frames. The first call finds out what is to be sent, which may take long.
  Result<std::vector<std::string>> next(const Cancellation& stop);
  [[nodiscard]] bool done() const { return planned_ && pieces_.empty(); }

  // Once it is done, the errand's progress and holding are those at its end.
  Errand& errand() { return errand_; }
  // It ended in a SatSubsDataError, after which the device starts over.
  [[nodiscard]] bool refused() const { return refused_; }

 private:
  // Moves to the errand's stage.
  struct Leg {
    Stage from;
    Moves moves;
  };

  Status plan(const Cancellation& stop);
  Status plan_schema();
  Status plan_difference(const Cancellation& stop);
  Status plan_change(const ShapeChange& change, const Cancellation& stop);
  Result<Moves> catch_up(const Stage& from, T subscribed, const Cancellation& stop);
  Result<Holding> open_holding(const Stage& stage, T subscribed, const Cancellation& stop) const;

  // In transfer_rows.cc. The device has `earlier`, and the LSN is that of the end.
  Status add_difference(std::vector<Leg> legs, std::vector<Lsn::Rows> earlier,
                        const v1::Upload* echo);
  // False if it is too large, and nothing was added.
  Result<bool> add_whole(Leg leg, const v1::Upload* echo);
  Status add_in_parts(std::vector<Leg> legs);
  Status add_large_echo(const v1::Upload& echo);
  // add_echo(), however many rows that takes.
  Result<EchoOps> repair(const v1::Upload& echo, Leg& leg) const;
  void add_transaction(Leg leg, const EchoOps& more, const v1::Upload* echo);
  void add_frame(std::string frame);

  Errand errand_;
  bool planned_ = false;
  bool refused_ = false;
  bool migrated_ = false;
  std::deque<std::variant<OpLogs, RowWriter>> pieces_;
};

}  // namespace varve::sync::session
