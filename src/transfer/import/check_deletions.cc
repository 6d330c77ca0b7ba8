#include <fmt/core.h>

#include "transfer/import/stages.h"

namespace varve::transfer::importer {
namespace {

// A stored foreign key into a table that loses rows.
class Link {
 public:
  Link(Job& job, TablePlan& plan, std::size_t column, TablePlan& target)
      : job_(job), plan_(plan), column_(column), target_(target) {}

  [[nodiscard]] bool matters() const { return !target_.doomed.empty(); }
  // Dooms the rows that go with those that they refer to. True if it found any.
  Result<bool> cascade();
  // Refuses what the database would, and arranges for doomed rows that refer to each other.
  Status check();

 private:
  struct Pair {
    std::uint64_t row = 0;
    std::uint64_t referred = 0;
  };

  template <typename Visit>
  Status for_each_doomed_target(Visit visit);
  [[nodiscard]] OnDelete action() const;
  Status untie(const Pair& example);
  [[nodiscard]] Status refuse(const Pair& pair, std::string remedy) const;

  Job& job_;
  TablePlan& plan_;
  std::size_t column_;
  TablePlan& target_;
  std::optional<KeyList> values_;
};

template <typename Visit>
Status Link::for_each_doomed_target(Visit visit) {
  if (!values_) {
    VARVE_ASSIGN(values_, job_.list(plan_, Side::kStored, {column_}));
  }
  VARVE_TRY(job_.need_stored_keys(target_));
  return match_keys(*values_, *target_.stored_keys, [&](const KeyEntry& entry, const KeyEntry* to) {
    if (to != nullptr && target_.doomed.has(to->row)) visit(Pair{entry.row, to->row});
  });
}

OnDelete Link::action() const {
  const table::TableColumn& column = *plan_.before(column_);
  const bool needed = column.required || plan_.in_key(column_);
  return column.on_delete == OnDelete::kNullify && needed ? OnDelete::kRestrict : column.on_delete;
}

Result<bool> Link::cascade() {
  if (action() != OnDelete::kCascade) return false;
  const std::uint64_t before = plan_.doomed.size();
  VARVE_TRY(for_each_doomed_target([&](const Pair& pair) {
    if (!plan_.matched.has(pair.row)) plan_.doomed.add(pair.row);
  }));
  return plan_.doomed.size() != before;
}

Status Link::refuse(const Pair& pair, std::string remedy) const {
  VARVE_ASSIGN(const auto row, job_.show(plan_, Side::kStored, plan_.table.key, pair.row));
  VARVE_ASSIGN(const auto to, job_.show(target_, Side::kStored, target_.table.key, pair.referred));
  return fail(
      Code::kConflict,
      fmt::format("the row of {} with {} {} cannot be deleted: the row of {} with {} {} "
                  "refers to it in column {}",
                  target_.table.name, target_.names(target_.table.key), to.values, plan_.table.name,
                  plan_.names(plan_.table.key), row.values, plan_.names({column_})),
      "--replace", std::move(remedy));
}

// Tables lose their rows last to first, which is too late for a reference that closes a cycle.
Status Link::untie(const Pair& example) {
  if (&plan_ > &target_ || action() != OnDelete::kRestrict) return {};
  if (plan_.can_be_empty(column_)) {
    plan_.columns[column_].cleared = true;
  } else if (&plan_ == &target_ && job_.fits_a_batch(plan_, plan_.doomed.size())) {
    plan_.delete_at_once = true;
  } else {
    return refuse(example, "these rows need each other, so delete them in one transaction");
  }
  return {};
}

Status Link::check() {
  std::optional<Pair> blocked;
  std::optional<Pair> tied;
  std::uint64_t emptied = 0;
  VARVE_TRY(for_each_doomed_target([&](const Pair& pair) {
    target_.referred_to.add(pair.referred);
    // The source's own references are checked elsewhere.
    if (plan_.columns[column_].given() && plan_.matched.has(pair.row)) return;
    if (plan_.doomed.has(pair.row)) {
      tied = pair;
    } else if (action() == OnDelete::kNullify) {
      ++emptied;
    } else if (!blocked) {
      blocked = pair;
    }
  }));
  if (blocked) return refuse(*blocked, "keep the one, or change or delete the other");
  if (emptied != 0) {
    target_.notes.push_back(fmt::format("the deleted rows take {} of the references in {}.{} along",
                                        emptied, plan_.table.name, plan_.names({column_})));
  }
  return tied ? untie(*tied) : Status();
}

}  // namespace

Status check_deletions(Job& job) {
  std::vector<Link> links;
  for (TablePlan& plan : job.tables) {
    for (std::size_t column = 0; plan.before(column) != nullptr; ++column) {
      const std::string& target = plan.before(column)->refers_to;
      if (!target.empty()) links.emplace_back(job, plan, column, *job.find(target));
    }
  }
  for (bool spreading = true; std::exchange(spreading, false);) {
    for (Link& link : links) {
      if (!link.matters()) continue;
      VARVE_ASSIGN(const bool found, link.cascade());
      spreading = spreading || found;
    }
  }
  for (Link& link : links) {
    if (link.matters()) VARVE_TRY(link.check());
  }
  return {};
}

}  // namespace varve::transfer::importer
