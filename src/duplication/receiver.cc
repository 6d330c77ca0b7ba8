#include "duplication/receiver.h"

#include <fmt/format.h>

#include <algorithm>

#include "duplication/admission.h"
#include "duplication/records.h"
#include "log/record.h"

namespace varve::duplication {
namespace {

constexpr Millis kFedFor = 5000;
constexpr std::size_t kMaxUncommittedBytes = 2 * kMiB;
constexpr std::size_t kBytesForAnyBatch = 256;
// So that promotions can always count on.
constexpr std::uint64_t kMaxEpoch = std::uint64_t{1} << 62;

Status check_hello(const v1::Shipment::Hello& hello, const Site& site) {
  if (hello.version() != kStreamVersion) {
    return fail(Code::kUnsupported,
                fmt::format("the stream is of version {}, and this server speaks {}",
                            hello.version(), kStreamVersion),
                {}, "run the same version of Varve on both clusters");
  }
  for (const std::string* name : {&hello.source(), &hello.follower(), &hello.writer()}) {
    VARVE_TRY(check_cluster_name(*name));
  }
  if (hello.epoch() > kMaxEpoch) return fail(Code::kInvalid, "the stream's epoch is out of range");
  if (hello.follower() == site.name) return {};
  return fail(Code::kConflict,
              site.name.empty() ? "the server there has no cluster name"
                                : "the server there belongs to the cluster " + site.name,
              {}, "check the source's --remote, and the follower's --cluster-name");
}

Claim claim_of(const v1::Shipment::Hello& hello) {
  Claim claim = {
      hello.database(),
      {engine::Standing::Role::kFollowing, hello.epoch(), hello.source(), hello.writer()},
      {.basis = hello.basis()},
      hello.retired()};
  for (const auto& start : hello.timelines()) claim.history.timelines.push_back(from_wire(start));
  return claim;
}

// Positions are read from these datoms, so they must be as a writer makes them.
Status check_timeline(const Transaction& transaction) {
  int starts = 0;
  bool sound = true;
  for (std::size_t row = 0; row < transaction.datoms.size(); ++row) {
    if (transaction.datoms.a[row] != builtin::kTimeline) continue;
    const Datom datom = transaction.datoms[row];
    sound = ++starts == 1 && datom.added && datom.e == tx_entity(transaction.t) &&
            datom.v.type() == ValueType::kLong;
    if (!sound) break;
  }
  if (sound && (starts > 0 || transaction.t > 0)) return {};
  return fail(Code::kDamaged, fmt::format("transaction {} has a bad timeline", transaction.t));
}

}  // namespace

void Reception::note_fed(const std::string& database) {
  const Millis now = site_.engine.options().clock->elapsed();
  const std::lock_guard lock(mutex_);
  if (fed_at_.insert_or_assign(database, now).second) {
    std::erase_if(fed_at_, [now](const auto& entry) { return now - entry.second >= kFedFor; });
  }
}

bool Reception::is_fed(const std::string& database) {
  const std::lock_guard lock(mutex_);
  const auto found = fed_at_.find(database);
  return found != fed_at_.end() &&
         site_.engine.options().clock->elapsed() - found->second < kFedFor;
}

Receiver::Receiver(Reception& reception, Answer answer, const Cancellation& stop, Admit admit)
    : reception_(reception),
      site_(reception.site()),
      mirror_(site_.engine),
      answer_(std::move(answer)),
      stop_(stop),
      admit_(std::move(admit)) {}

Receiver::~Receiver() { wait_until_below(1); }

bool Receiver::take(const std::string& frame) {
  const auto is_open = [this] {
    const std::lock_guard lock(mutex_);
    return !refused_;
  };
  if (!is_open()) return false;
  Result<std::optional<v1::Shipment>> shipment = reassembler_.add(frame);
  Status taken = shipment ? Status() : std::unexpected(shipment.error());
  if (shipment && *shipment) taken = take(**shipment);
  if (!taken) {
    wait_until_below(1);
    answer(std::unexpected(std::move(taken).error()));
  }
  return is_open();
}

Status Receiver::take(v1::Shipment& shipment) {
  if (shipment.has_hello() == place_.has_value()) {
    return fail(Code::kInvalid, "a stream has one hello, which comes first");
  }
  if (place_) reception_.note_fed(place_->database);
  if (shipment.has_batch()) return append(shipment.batch());
  wait_until_below(1);
  VARVE_ASSIGN(const auto receipt, place_ ? copy(shipment) : greet(shipment.hello()));
  answer(receipt);
  return {};
}

Result<v1::ShipReceipt> Receiver::greet(const v1::Shipment::Hello& hello) {
  if (admit_) VARVE_TRY(admit_(hello.database()));
  VARVE_TRY(check_hello(hello, site_));
  VARVE_TRY(site_.engine.confirm());
  const Claim claim = claim_of(hello);
  VARVE_TRY(check_direction(claim, site_.name));
  place_ = {claim.database, claim.standing};
  if (!mirror_.find(claim.database)) {
    VARVE_TRY(check_recruiting(claim));
    return v1::ShipReceipt();
  }

  VARVE_ASSIGN(const auto followers, duplications_of(site_.engine, claim.database));
  Candidate candidate = {.cluster = site_.name,
                         .has_followers = !followers.empty(),
                         .is_fed = reception_.is_fed(claim.database)};
  const auto adopt = [&](const Db& db, engine::Standing& standing) -> Status {
    candidate.standing = standing;
    VARVE_ASSIGN(candidate.history, history_of(db));
    VARVE_ASSIGN(standing, admit(claim, candidate));
    place_->standing = standing;
    return follow_from(db);
  };
  VARVE_TRY(mirror_.edit_standing(claim.database, adopt));
  reception_.note_fed(claim.database);
  return holdings();
}

Status Receiver::append(const v1::Shipment::Batch& batch) {
  engine::Mirror::Place place = *place_;
  if (place.follows !=
      (batch.has_follows() ? std::optional(from_wire(batch.follows())) : std::nullopt)) {
    return fail(Code::kInvalid, "a batch does not follow the one before it");
  }
  std::vector<Transaction> transactions;
  for (ByteReader in(batch.transactions()); !in.rest().empty();) {
    const Transaction& transaction = transactions.emplace_back(log::read_transaction(in));
    if (!in.ok() || transaction.t != (place_->follows ? place_->follows->t + 1 : 0)) {
      return fail(Code::kInvalid, "a batch is malformed");
    }
    VARVE_TRY(screen_.add(transaction));
    VARVE_TRY(check_timeline(transaction));
    place_->follows = position_after(place_->follows, transaction);
  }

  v1::ShipReceipt receipt;
  if (place_->follows) *receipt.mutable_held() = to_wire(*place_->follows);
  const std::size_t bytes = batch.transactions().size() + kBytesForAnyBatch;
  wait_until_below(kMaxUncommittedBytes);
  {
    const std::lock_guard lock(mutex_);
    uncommitted_bytes_ += bytes;
  }
  mirror_.append(std::move(place), std::move(transactions),
                 [this, bytes, receipt = std::move(receipt)](const Status& outcome) {
                   if (outcome) return answer(receipt, bytes);
                   answer(std::unexpected(outcome.error()), bytes);
                 });
  return {};
}

Result<v1::ShipReceipt> Receiver::copy(v1::Shipment& shipment) {
  v1::ShipReceipt receipt;
  if (shipment.has_offer()) {
    image_ = from_wire(shipment.offer());
    VARVE_ASSIGN(const auto missing, mirror_.expect(place_->database, *image_));
    receipt.mutable_missing()->Add(missing.begin(), missing.end());
    return receipt;
  }
  if (image_ && shipment.has_file() && shipment.file().index() < image_->files.size()) {
    VARVE_TRY(mirror_.stage(place_->database, image_->files[shipment.file().index()],
                            std::move(*shipment.mutable_file()->mutable_contents())));
    return receipt;
  }
  if (!image_ || !shipment.has_install()) return fail(Code::kInvalid, "a shipment is out of turn");
  VARVE_TRY(mirror_.install(*place_, *image_, stop_));
  image_.reset();
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, site_.engine.snapshot(place_->database));
  VARVE_TRY(follow_from(snapshot->db));
  return holdings();
}

Status Receiver::follow_from(const Db& db) {
  VARVE_ASSIGN(place_->follows, db.position(db.basis()));
  screen_ = storage::LogScreen(db);
  return {};
}

Result<v1::ShipReceipt> Receiver::holdings() {
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, site_.engine.snapshot(place_->database));
  v1::ShipReceipt receipt;
  *receipt.mutable_held() = to_wire(*place_->follows);
  for (const log::Gap gap : log::gaps_of(*snapshot->log)) {
    v1::ShipReceipt::Gap& listed = *receipt.add_gaps();
    listed.set_first(gap.first);
    listed.set_last(gap.last);
  }
  return receipt;
}

void Receiver::wait_until_below(std::size_t bytes) {
  std::unique_lock lock(mutex_);
  answered_.wait(lock, [&] { return uncommitted_bytes_ < bytes; });
}

void Receiver::answer(const Result<v1::ShipReceipt>& receipt, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!refused_) answer_(receipt ? *receipt : refusal_of(receipt.error()));
  refused_ = refused_ || !receipt;
  uncommitted_bytes_ -= bytes;
  answered_.notify_all();
}

}  // namespace varve::duplication
