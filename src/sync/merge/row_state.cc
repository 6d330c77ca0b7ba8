#include "sync/merge/row_state.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "db/entity_scan.h"
#include "sync/hidden.h"
#include "table/touches.h"
#include "wire/varve_sync_state.pb.h"

namespace varve::sync::merging {
namespace {

class StateReader {
 public:
  StateReader(const Db& db, const DeviceTable& table, std::span<const EntityId> entities,
              Detail detail)
      : db_(db),
        table_(table),
        entities_(entities),
        detail_(detail),
        states_(entities.size()),
        created_(entities.size()),
        stored_at_(entities.size()) {}

  Result<std::vector<RowState>> read() &&;

 private:
  Status read_keys();
  Status read_stored();
  Result<std::vector<T>> last_changes(const Attribute& column) const;
  Result<std::vector<Millis>> instants_of(std::span<const T> ts) const;

  // What has happened to the row up to here is in its stored state, or is part of its creation.
  [[nodiscard]] T settled(std::size_t row) const { return stored_at_[row].value_or(created_[row]); }
  [[nodiscard]] bool is_news(std::size_t row, T t) const {
    return !stored_at_[row] || t > *stored_at_[row];
  }

  const Db& db_;
  const DeviceTable& table_;
  std::span<const EntityId> entities_;
  Detail detail_;
  std::vector<RowState> states_;
  std::vector<T> created_;  // when each got its key
  std::vector<std::optional<T>> stored_at_;
};

Status StateReader::read_keys() {
  for (const AttrId part : table_.view.key->key_parts()) {
    VARVE_TRY(scan_datoms(db_.scan(index::Range::attribute(part)), part, entities_,
                          [&](std::size_t row, const Datom& datom) {
                            created_[row] = std::max(created_[row], datom.t);
                            return Status();
                          }));
  }
  return {};
}

Status StateReader::read_stored() {
  stored::MergeTags message;
  const auto take = [&](std::size_t row, const Datom& datom) -> Status {
    // What is older than the key is of an earlier row on the same entity.
    if (datom.t < created_[row] || hidden_name(datom.v) != table_.name) return {};
    VARVE_TRY(parse_hidden(datom.v, message));
    stored_at_[row] = datom.t;
    states_[row].tags.assign(message.tags().begin(), message.tags().end());
    if (detail_ == Detail::kTags) return {};
    for (const stored::MergeTags::Winner& kept : message.winners()) {
      const Winner winner{kept.origin(), kept.time()};
      for (const std::size_t column : kept.columns()) {
        if (column < table_.columns.size()) states_[row].set_winner(column, winner);
      }
    }
    return {};
  };
  return scan_datoms(db_.scan(index::Range::attribute(builtin::kMergeTags)), builtin::kMergeTags,
                     entities_, take);
}

// Exact where it is after settled(). A single value is its column's last change, so only empty and
// many-valued cells cost a look at history.
Result<std::vector<T>> StateReader::last_changes(const Attribute& column) const {
  const index::Range range = index::Range::attribute(column.id);
  std::vector<T> last = created_;
  std::vector<bool> known(entities_.size());
  if (!column.many) {
    VARVE_TRY(scan_datoms(db_.scan(range), column.id, entities_,
                          [&](std::size_t row, const Datom& datom) {
                            last[row] = std::max(last[row], datom.t);
                            known[row] = true;
                            return Status();
                          }));
  }
  std::vector<EntityId> others;
  std::vector<std::size_t> rows;
  T after = db_.basis();
  for (std::size_t row = 0; row < entities_.size(); ++row) {
    if (known[row]) continue;
    others.push_back(entities_[row]);
    rows.push_back(row);
    after = std::min(after, settled(row));
  }
  if (others.empty()) return last;
  VARVE_TRY(scan_datoms(table::scan_writes(db_, range, after + 1), column.id, others,
                        [&](std::size_t other, const Datom& datom) {
                          last[rows[other]] = std::max(last[rows[other]], datom.t);
                          return Status();
                        }));
  return last;
}

// Only of those that are news; there is one for each row.
Result<std::vector<Millis>> StateReader::instants_of(std::span<const T> ts) const {
  std::vector<EntityId> transactions;
  for (std::size_t row = 0; row < ts.size(); ++row) {
    const bool repeats = !transactions.empty() && transactions.back() == tx_entity(ts[row]);
    if (is_news(row, ts[row]) && !repeats) transactions.push_back(tx_entity(ts[row]));
  }
  sort_distinct(transactions);
  std::vector<Millis> found(transactions.size());
  VARVE_TRY(scan_values(db_, builtin::kTxInstant, transactions, [&](std::size_t i, ValueView v) {
    found[i] = v.word();
    return Status();
  }));
  std::vector<Millis> instants(ts.size());
  for (std::size_t row = 0; row < ts.size(); ++row) {
    if (!is_news(row, ts[row])) continue;
    const auto place = std::ranges::lower_bound(transactions, tx_entity(ts[row]));
    instants[row] = found[static_cast<std::size_t>(place - transactions.begin())];
  }
  return instants;
}

// Instants never fall and no stored winner is later than its own transaction, so the server's
// write is never earlier than what it replaced.
Result<std::vector<RowState>> StateReader::read() && {
  VARVE_TRY(read_keys());
  VARVE_TRY(read_stored());
  std::vector<T> latest = created_;
  for (std::size_t column = 0; column < table_.columns.size(); ++column) {
    const std::optional<std::size_t> place = table_.columns[column].place;
    if (!place || std::ranges::count(table_.key, column) > 0) continue;
    VARVE_ASSIGN(const std::vector<T> last, last_changes(*table_.view.attributes[*place]));
    for (std::size_t row = 0; row < last.size(); ++row) {
      latest[row] = std::max(latest[row], last[row]);
    }
    if (detail_ == Detail::kTags) continue;
    VARVE_ASSIGN(const std::vector<Millis> instants, instants_of(last));
    for (std::size_t row = 0; row < last.size(); ++row) {
      if (is_news(row, last[row])) states_[row].set_winner(column, {.time = instants[row]});
    }
  }
  VARVE_ASSIGN(const std::vector<Millis> instants, instants_of(latest));
  std::string tag;
  std::optional<T> tagged;
  for (std::size_t row = 0; row < latest.size(); ++row) {
    if (!is_news(row, latest[row])) continue;
    if (std::exchange(tagged, latest[row]) != latest[row]) {
      tag = fmt::format("{}:{}@{}", kServerOrigin, latest[row], instants[row]);
    }
    states_[row].tags.assign(1, tag);
  }
  return std::move(states_);
}

}  // namespace

bool is_earlier(const Winner& a, const Winner& b) {
  const auto rank = [](const Winner& winner) {
    return std::tuple(winner.time, winner.device.empty(), std::string_view(winner.device));
  };
  return rank(a) < rank(b);
}

std::string make_tag(std::string_view origin, Millis time) {
  return fmt::format("{}@{}", origin, time);
}

std::string_view origin_of_tag(std::string_view tag) { return tag.substr(0, tag.rfind('@')); }

bool stands_for(std::string_view tag, const Winner& write) {
  const std::string_view origin = origin_of_tag(tag);
  Millis time = 0;
  if (origin == tag || !absl::SimpleAtoi(std::string(tag.substr(origin.size() + 1)), &time)) {
    return false;
  }
  if (!write.device.empty()) return origin == write.device && time == write.time;
  return origin.substr(0, origin.find(':')) == kServerOrigin && time >= write.time;
}

const Winner* RowState::winner(std::size_t column) const {
  return column < won_by_.size() && won_by_[column] != 0 ? &winners_[won_by_[column] - 1] : nullptr;
}

void RowState::set_winner(std::size_t column, const Winner& winner) {
  const auto place = std::ranges::find(winners_, winner) - winners_.begin();
  if (place == std::ssize(winners_)) winners_.push_back(winner);
  if (column >= won_by_.size()) won_by_.resize(column + 1);
  won_by_[column] = static_cast<std::uint32_t>(place + 1);
}

void RowState::store(stored::MergeTags& message) const {
  message.Clear();
  for (const std::string& tag : tags) message.add_tags(tag);
  std::vector<stored::MergeTags::Winner*> kept(winners_.size());
  for (std::uint32_t column = 0; column < won_by_.size(); ++column) {
    if (won_by_[column] == 0) continue;
    stored::MergeTags::Winner*& entry = kept[won_by_[column] - 1];
    if (entry == nullptr) {
      entry = message.add_winners();
      entry->set_origin(winner(column)->device);
      entry->set_time(winner(column)->time);
    }
    entry->add_columns(column);
  }
}

Result<std::vector<RowState>> read_states(const Db& db, const DeviceTable& table,
                                          std::span<const EntityId> entities, Detail detail) {
  if (entities.empty()) return {};
  return StateReader(db, table, entities, detail).read();
}

}  // namespace varve::sync::merging
