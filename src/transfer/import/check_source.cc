#include <fmt/core.h>

#include <algorithm>

#include "model/tuple.h"
#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

// What the database counts for a datom, and for a composite's member, besides any text.
constexpr std::size_t kDatomOverhead = 24;
constexpr std::size_t kWordMemberBytes = 9;
constexpr std::size_t kTextMemberOverhead = 2;

// A bound on the size of one value, of a composite, or of a whole row.
struct SizeRule {
  Places texts;  // the columns whose cells vary in size
  std::size_t fixed = 0;
  std::size_t limit = 0;
  std::string what;
  std::string_view flag;
  bool each_item = false;
};

std::size_t text_size(ValueView cell, bool longest_item) {
  if (!longest_item || cell.is_nil()) return cell.text_size();
  std::size_t most = 0;
  for (const Value& item : tuple_items(cell)) most = std::max(most, item.view().text_size());
  return most;
}

class SourceCheck {
 public:
  SourceCheck(Job& job, TablePlan& plan) : job_(job), plan_(plan), limits_(job.options.limits) {}

  Result<SourceValues> run() &&;

 private:
  struct Collector {
    Places columns;
    Places cells;
    KeyList values;
    std::optional<RecentKeys> recent;  // leaves out repeats
  };

  [[nodiscard]] bool given(std::size_t column) const { return plan_.columns[column].given(); }
  [[nodiscard]] const SourceColumn* copied(std::size_t column) const;
  [[nodiscard]] bool holds_text(std::size_t column) const;
  Places cells_of(const Places& columns);

  [[nodiscard]] Result<std::vector<Places>> unique_sets() const;
  void add_collectors(const std::vector<Places>& uniques);
  void add_size_rules(const std::vector<Places>& uniques);
  void add_size_rule(SizeRule rule);

  Status take(const Chunk& chunk);
  [[nodiscard]] Status check_filled(const Chunk& chunk, std::size_t cell) const;
  [[nodiscard]] Status check_size(const Chunk& chunk, const SizeRule& rule) const;
  [[nodiscard]] Status check_distinct(const Collector& collector) const;

  Job& job_;
  TablePlan& plan_;
  const Limits& limits_;
  Places read_;    // the columns that any check needs; "cells" are places in this
  Places filled_;  // cells that must have a value
  std::vector<SizeRule> size_rules_;
  std::vector<Collector> collectors_;  // the key's is first
};

const SourceColumn* SourceCheck::copied(std::size_t column) const {
  const ColumnPlan& how = plan_.columns[column];
  if (how.origin != ColumnPlan::Origin::kCopied) return nullptr;
  return &plan_.source->table().columns[how.from[0]];
}

bool SourceCheck::holds_text(std::size_t column) const {
  const table::TableColumn& of = plan_.table.columns[column];
  return copied(column) != nullptr && of.refers_to.empty() && (of.many || is_text(of.type));
}

Places SourceCheck::cells_of(const Places& columns) {
  Places cells;
  for (const std::size_t column : columns) cells.push_back(include(read_, column));
  return cells;
}

Result<std::vector<Places>> SourceCheck::unique_sets() const {
  std::vector<Places> sets = {plan_.table.key};
  for (std::size_t column = 0; column < plan_.columns.size(); ++column) {
    if (given(column) && plan_.table.columns[column].unique && sets[0] != Places{column}) {
      sets.push_back({column});
    }
  }
  for (const Places& members : plan_.table.uniques) {
    const auto changes = [&](std::size_t member) { return given(member) && !plan_.in_key(member); };
    if (std::ranges::all_of(members, [&](std::size_t member) { return given(member); })) {
      sets.push_back(members);
    } else if (std::ranges::any_of(members, changes)) {
      return fail(Code::kInvalid,
                  fmt::format("{} are unique together, which cannot be checked from some of them",
                              plan_.names(members)),
                  plan_.input.table, "import all of these columns, or none");
    }
  }
  return sets;
}

void SourceCheck::add_collectors(const std::vector<Places>& uniques) {
  Places references;
  for (std::size_t column = 0; column < plan_.columns.size(); ++column) {
    const table::TableColumn& of = plan_.table.columns[column];
    if (!given(column)) continue;
    if (!of.refers_to.empty()) references.push_back(column);
    const bool has_gaps = copied(column) == nullptr || copied(column)->has_gaps || of.many;
    if ((of.required || plan_.in_key(column)) && has_gaps)
      filled_.push_back(include(read_, column));
  }
  const std::size_t capacity = job_.list_capacity(uniques.size() + 2 * references.size());
  for (const Places& columns : uniques) {
    collectors_.push_back({columns, cells_of(columns), {job_.spill, capacity}});
  }
  for (const std::size_t column : references) {
    collectors_.push_back({{column},
                           cells_of({column}),
                           {job_.spill, capacity},
                           RecentKeys(std::min<std::uint64_t>(capacity, 2 * plan_.rows()))});
  }
}

// Unless the source knows that no row comes near the limit.
void SourceCheck::add_size_rule(SizeRule rule) {
  std::size_t most = rule.fixed;
  for (const std::size_t column : rule.texts) {
    most += std::min(copied(column)->longest, rule.limit + 1);
  }
  if (most <= rule.limit || rule.texts.empty()) return;
  rule.texts = cells_of(rule.texts);
  size_rules_.push_back(std::move(rule));
}

void SourceCheck::add_size_rules(const std::vector<Places>& uniques) {
  constexpr std::string_view kIndexedFlag = "--max-indexed-value-bytes";
  SizeRule row{{}, 0, limits_.max_transaction_bytes, "the row", "--max-transaction-bytes"};
  for (std::size_t column = 0; column < plan_.columns.size(); ++column) {
    const table::TableColumn& of = plan_.table.columns[column];
    row.fixed += given(column) ? kDatomOverhead : 0;
    if (!holds_text(column)) continue;
    row.texts.push_back(column);
    add_size_rule(
        {{column}, 0, limits_.max_value_bytes, "the value", "--max-value-bytes", of.many});
    if (!of.unique && !of.indexed) continue;
    add_size_rule(
        {{column}, 0, limits_.max_indexed_value_bytes, "the indexed value", kIndexedFlag, of.many});
  }
  for (const Places& members : uniques) {
    if (members.size() == 1) continue;
    SizeRule rule{{}, 0, limits_.max_indexed_value_bytes, plan_.names(members), kIndexedFlag};
    for (const std::size_t member : members) {
      if (holds_text(member)) rule.texts.push_back(member);
      rule.fixed += holds_text(member) ? kTextMemberOverhead : kWordMemberBytes;
    }
    add_size_rule(std::move(rule));
  }
  add_size_rule(std::move(row));
}

Status SourceCheck::check_filled(const Chunk& chunk, std::size_t cell) const {
  const std::size_t column = read_[cell];
  const bool many = plan_.table.columns[column].many;
  for (std::size_t row = 0; row < chunk.size; ++row) {
    const ValueView value = chunk.cells[cell][row];
    if (!value.is_nil() && !(many && value.text().empty())) continue;
    const bool in_key = plan_.in_key(column);
    return fail(
        Code::kInvalid, in_key ? "the key has no value" : "a required column has no value",
        plan_.place(chunk.lines[row], column),
        in_key && !plan_.stored ? "fill it in, or choose another key with --key" : "fill it in");
  }
  return {};
}

Status SourceCheck::check_size(const Chunk& chunk, const SizeRule& rule) const {
  for (std::size_t row = 0; row < chunk.size; ++row) {
    const auto size_of = [&](std::size_t cell) {
      return text_size(chunk.cells[cell][row], rule.each_item);
    };
    std::size_t size = rule.fixed;
    for (const std::size_t cell : rule.texts) size += size_of(cell);
    if (size <= rule.limit) continue;
    return fail(Code::kLimit,
                fmt::format("{} takes {} bytes, and the limit is {}", rule.what, size, rule.limit),
                plan_.place(chunk.lines[row], read_[std::ranges::max(rule.texts, {}, size_of)]),
                fmt::format("shorten it, or raise {}, here and on any server", rule.flag));
  }
  return {};
}

Status SourceCheck::take(const Chunk& chunk) {
  for (const std::size_t cell : filled_) VARVE_TRY(check_filled(chunk, cell));
  for (const SizeRule& rule : size_rules_) VARVE_TRY(check_size(chunk, rule));
  for (Collector& collector : collectors_) {
    const bool many = plan_.table.columns[collector.columns[0]].many;
    for_each_key(chunk, collector.cells, many, [&](const KeyEntry& entry) {
      if (!collector.recent || !collector.recent->earlier(entry)) collector.values.add(entry);
    });
  }
  return {};
}

Status SourceCheck::check_distinct(const Collector& collector) const {
  VARVE_ASSIGN(const auto repeat, first_repeat(collector.values));
  if (!repeat) return {};
  const Places& columns = collector.columns;
  VARVE_ASSIGN(const ShownRow first, job_.show(plan_, Side::kSource, columns, repeat->first));
  VARVE_ASSIGN(const ShownRow second, job_.show(plan_, Side::kSource, columns, repeat->second));
  const bool is_key = columns == plan_.table.key;
  return fail(Code::kConflict,
              fmt::format("duplicate {}: {} {} is also at {}", is_key ? "key" : "unique value",
                          plan_.names(columns), second.values, first.place),
              second.place,
              is_key && !plan_.stored ? "change one of them, or choose another key with --key"
                                      : "change one of them");
}

Result<SourceValues> SourceCheck::run() && {
  VARVE_ASSIGN(const std::vector<Places> uniques, unique_sets());
  add_collectors(uniques);
  add_size_rules(uniques);
  VARVE_TRY(
      job_.scan(plan_, Side::kSource, read_, [&](const Chunk& chunk) { return take(chunk); }));
  SourceValues found;
  for (Collector& collector : collectors_) {
    VARVE_TRY(collector.values.finish());
    if (!collector.recent) VARVE_TRY(check_distinct(collector));
    if (!plan_.keys) {
      plan_.keys = std::move(collector.values);
      continue;
    }
    (collector.recent ? found.references : found.uniques)
        .push_back({std::move(collector.columns), std::move(collector.values)});
  }
  return found;
}

}  // namespace

Result<SourceValues> check_source(Job& job, TablePlan& plan) {
  return SourceCheck(job, plan).run();
}

}  // namespace varve::transfer::importer
