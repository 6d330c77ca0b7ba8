#include <absl/container/btree_map.h>
#include <fmt/core.h>

#include <algorithm>

#include "sync/merge/plan.h"
#include "sync/values.h"

namespace varve::sync::merging {
namespace {

// Past this many the oldest go. A device that has seen the newer ones has seen those too.
constexpr std::size_t kMostTags = 32;

// Whether the device lists the tag of a write, though others may have followed on other columns.
bool had_seen(const Row& row, const Winner& write) {
  return std::ranges::any_of(row.ops, [&](const BoundOp& bound) {
    return std::ranges::any_of(bound.op->tags(),
                               [&](const std::string& tag) { return stands_for(tag, write); });
  });
}

// Rows that live after the upload are dealt with in waves: first those that it edits, then the
// parents that they keep or bring back, and so on. So a long chain needs no stack.
class ConflictResolver {
 public:
  explicit ConflictResolver(Plan& plan)
      : plan_(plan),
        tag_(make_tag(plan.device.id, plan.upload.timestamp())),
        writer_{plan.device.id, std::min<Millis>(plan.upload.timestamp(), plan.instant)} {}

  Status run();

 private:
  using Rows = std::vector<Row*>;

  Result<Rows> decide_edited();
  Status keep(Row& row);
  Result<Rows> claim_parents(const Rows& wave);
  Status follow_bare_compensations();

  bool clear_seen(Row& row) const;
  void add_tag(Row& row) const;
  Status restore(Row& row);
  Result<Value> what_can_return(const Row& row, std::size_t place, ValueView cell) const;
  Status take_writes(Row& row);

  enum class Side : std::uint8_t { kBefore, kAfter };
  Result<bool> rule_holds(const Row& row, Side side);
  Status check_rule(const Row& row, Side side);

  Plan& plan_;
  const std::string tag_;
  const Winner writer_;
  // For each parent that was not alive: a row that needs it, and the place of that foreign key.
  absl::flat_hash_map<const Row*, std::pair<const Row*, std::size_t>> needed_by_;
  std::vector<ValueView> scratch_;
};

Status ConflictResolver::run() {
  VARVE_ASSIGN(Rows wave, decide_edited());
  while (!wave.empty()) {
    // An insert on a deleted key makes a new row, which owes nothing to the old.
    Rows gone = wave;
    std::erase_if(gone, [](const Row* row) { return row->past == Past::kLive || row->inserted; });
    VARVE_TRY(find_deleted(plan_, gone));
    for (Row* row : wave) VARVE_TRY(keep(*row));
    VARVE_ASSIGN(wave, claim_parents(wave));
  }
  return follow_bare_compensations();
}

// Returns those that live.
Result<ConflictResolver::Rows> ConflictResolver::decide_edited() {
  Rows edited;
  for (Row& row : plan_.rows) {
    if (row.edited) edited.push_back(&row);
  }
  VARVE_TRY(find_live(plan_, edited));
  VARVE_TRY(read_cells(plan_, edited));
  for (Row* row : edited) {
    if (row->past == Past::kLive) {
      VARVE_TRY(check_rule(*row, Side::kBefore));
      row->retagged = clear_seen(*row);
    }
    row->alive = !row->deleted || !row->state.tags.empty();
  }
  std::erase_if(edited, [](const Row* row) { return !row->alive; });
  return edited;
}

Status ConflictResolver::keep(Row& row) {
  if (row.past == Past::kDeleted) VARVE_TRY(check_rule(row, Side::kBefore));
  // To bring back a row that lives on under another key would copy it.
  if (row.rekeyed && row.written) {
    return plan_.refuse(Reason::kKey, row, "the row's key has been changed on the server");
  }
  if ((row.past == Past::kNone || row.rekeyed) && !row.written) {
    const auto [child, place] = needed_by_.at(&row);
    return plan_.refuse(Reason::kReference, *child,
                        fmt::format("{} refers to a row of {} that does not exist",
                                    plan_.name_column(*child, place), plan_.table(row.table).name));
  }
  if (row.past == Past::kDeleted) {
    clear_seen(row);
    row.state.tags.clear();
  }
  if (row.past != Past::kLive) VARVE_TRY(restore(row));
  if (!row.deleted || row.state.tags.empty()) add_tag(row);
  VARVE_TRY(take_writes(row));
  return check_rule(row, Side::kAfter);
}

// Returns the parents that would not have lived otherwise.
Result<ConflictResolver::Rows> ConflictResolver::claim_parents(const Rows& wave) {
  Rows parents;
  std::vector<std::pair<const Row*, std::size_t>> references;
  for (const Row* child : wave) {
    for (const DeviceColumn& column : plan_.table(child->table).columns) {
      if (!column.parent || plan_.view(*child).attributes[*column.place]->many) continue;
      const ValueView key = child->after(*column.place);
      if (key.is_nil()) continue;
      VARVE_ASSIGN(parents.emplace_back(), plan_.row(*column.parent, key));
      references.emplace_back(child, *column.place);
    }
  }
  VARVE_TRY(find_live(plan_, parents));
  Rows next;
  for (std::size_t i = 0; i < parents.size(); ++i) {
    Row& parent = *parents[i];
    const Row& child = *references[i].first;
    if (!std::exchange(parent.alive, true)) {
      needed_by_.emplace(&parent, references[i]);
      next.push_back(&parent);
    } else if (parent.past == Past::kLive && !parent.tagged &&
               (!child.deleted || child.past != Past::kLive)) {
      // The tag only guards against a device's delete, and sends the row to all that hold it.
      if (!plan_.table(parent.table).write) continue;
      if (!parent.edited) clear_seen(parent);
      add_tag(parent);
    }
  }
  return next;
}

// A compensation makes the device forget the row's tags for its own, even if no child survives. Its
// next write would then seem not to have seen them, so the same is done here where it may write.
Status ConflictResolver::follow_bare_compensations() {
  Rows bare;
  for (Row& row : plan_.rows) {
    if (!row.ops.empty() && !row.edited && !row.tagged) bare.push_back(&row);
  }
  VARVE_TRY(find_live(plan_, bare));
  std::erase_if(bare, [&](Row* row) { return row->past != Past::kLive || !clear_seen(*row); });
  VARVE_TRY(read_cells(plan_, bare));
  for (Row* row : bare) {
    VARVE_ASSIGN(const bool may_write, rule_holds(*row, Side::kBefore));
    if (may_write) add_tag(*row);
  }
  return {};
}

// A device has seen its own writes, whatever it says. Returns whether any tag went.
bool ConflictResolver::clear_seen(Row& row) const {
  Tags& tags = row.state.tags;
  std::size_t cleared = std::erase_if(
      tags, [&](const std::string& tag) { return origin_of_tag(tag) == plan_.device.id; });
  bool follows_own_write = false;  // which may have been refused
  for (const BoundOp& bound : row.ops) {
    for (const std::string& seen : bound.op->tags()) {
      cleared += std::erase(tags, seen);
      follows_own_write |= seen != tag_ && origin_of_tag(seen) == plan_.device.id;
    }
  }
  if (follows_own_write) {
    for (const std::string& seen : plan_.refused_tags) cleared += std::erase(tags, seen);
  }
  row.saw_all = tags.empty();
  return cleared > 0;
}

void ConflictResolver::add_tag(Row& row) const {
  if (std::exchange(row.tagged, true)) return;
  Tags& tags = row.state.tags;
  if (tags.size() >= kMostTags) tags.erase(tags.begin());
  tags.push_back(tag_);
  row.retagged = true;
}

// Gives a row that is not live its key, and the cells that it had.
Status ConflictResolver::restore(Row& row) {
  for (const auto& [place, cell] : row.before.entries()) {
    VARVE_ASSIGN(Value kept, what_can_return(row, place, cell));
    row.changes.set(place, std::move(kept));
  }
  const table::TableView& view = plan_.view(row);
  std::vector<Value> parts = parts_of_key(*view.key, row.key);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    row.changes.set(view.table.key[i], std::move(parts[i]));
  }
  return {};
}

// Not the values of a retired column, nor refs that would have gone with their targets.
Result<Value> ConflictResolver::what_can_return(const Row& row, std::size_t place,
                                                ValueView cell) const {
  const Db& db = plan_.stage.db;
  const Attribute& attribute = *plan_.view(row).attributes[place];
  if (attribute.retired) return Value();
  if (attribute.type != ValueType::kRef) return Value(cell);
  if (attribute.refers_to) {
    const bool has_parent =
        !attribute.many && std::ranges::binary_search(plan_.table(row.table).listed, place);
    if (has_parent || attribute.on_delete != OnDelete::kNullify) return Value(cell);
  }
  std::vector<Value> kept;
  for (Value& target : values_in(plan_.view(row).table.columns[place], cell)) {
    bool there = false;
    if (attribute.refers_to) {
      const Attribute& key = *db.schema().attribute(*attribute.refers_to);
      VARVE_ASSIGN(const auto found, table::find_row(db, db.schema(), key, target));
      there = found.has_value();
    } else {
      VARVE_ASSIGN(there, exists(db, target.view().as_ref()));
    }
    if (there) kept.push_back(std::move(target));
  }
  if (attribute.many) return cell_of(kept);
  return kept.empty() ? Value() : std::move(kept[0]);
}

Status ConflictResolver::take_writes(Row& row) {
  const DeviceTable& table = plan_.table(row.table);
  absl::btree_map<std::size_t, std::optional<std::string_view>> latest;  // by column
  for (const BoundOp& bound : row.ops) {
    // An update of a row that never arrived brings all of it.
    const bool whole = row.past == Past::kNone && bound.op->kind() == v1::Upload::Op::UPDATE;
    for (std::size_t value = 0; value < bound.binding->columns.size(); ++value) {
      const std::optional<std::size_t> column = bound.binding->columns[value];
      if (column && (whole || bound.modifies(value))) {
        latest[*column] = value_at(bound.op->row(), value);
      }
    }
  }
  for (const std::size_t column : table.key) latest.erase(column);

  for (const auto& [column, bytes] : latest) {
    const std::size_t place = *table.columns[column].place;
    Value cell;
    if (bytes) {
      VARVE_ASSIGN(cell, parse_cell(plan_, row.table, place, *bytes));
      cell =
          keep_item_types(table.view.table.columns[place], std::move(cell), row.before.get(place));
    }
    const Winner* rival = row.state.winner(column);
    if (rival == nullptr || !is_earlier(writer_, *rival)) {
      row.state.set_winner(column, writer_);
    } else if (row.saw_all || rival->device == writer_.device || had_seen(row, *rival)) {
      row.state.set_winner(column, {writer_.device, rival->time});
    } else {
      continue;
    }
    row.changes.set(place, std::move(cell));
    row.retagged = true;
  }
  return {};
}

Result<bool> ConflictResolver::rule_holds(const Row& row, Side side) {
  VARVE_ASSIGN(const where::Filter* rule, plan_.write_rule(row.table));
  scratch_.resize(plan_.view(row).attributes.size());
  for (const std::size_t place : rule->columns()) {
    scratch_[place] = side == Side::kBefore ? row.before.get(place) : row.after(place);
  }
  return rule->matches(scratch_);
}

Status ConflictResolver::check_rule(const Row& row, Side side) {
  VARVE_ASSIGN(const bool holds, rule_holds(row, side));
  if (holds) return {};
  return plan_.refuse(Reason::kRule, row,
                      row.edited ? "the table's write rule does not allow this write"
                                 : "a row refers to a deleted row, which the table's write rule "
                                   "does not allow to be brought back");
}

}  // namespace

Status resolve_conflicts(Plan& plan) { return ConflictResolver(plan).run(); }

}  // namespace varve::sync::merging
