#include "query/results/results.h"

#include "model/convert.h"
#include "query/syntax/forms.h"

namespace varve::query {

Results::Results(const Program& program, const Plan& plan, const Sink& sink, Runtime& runtime)
    : program_(program),
      plan_(plan),
      sink_(sink),
      runtime_(runtime),
      budget_(runtime.budget()),
      skipped_(program.offset),
      wanted_(program.limit) {
  for (std::size_t column = 0; column < program.find.size(); ++column) {
    const FindElement& element = program.find[column];
    if (element.aggregate != Aggregate::kNone && !aggregator_)
      aggregator_.emplace(program.find, plan.keys, budget_);
    pullers_.push_back(element.pull ? std::make_unique<Puller>(*element.db, budget_) : nullptr);
    if (element.pull || element.aggregate == Aggregate::kDistinct) built_.push_back(column);
  }
  if (program.order.empty()) return;
  sorter_.emplace(program.find.size(), program.order,
                  wanted_ == SIZE_MAX ? wanted_ : skipped_ + wanted_, budget_);
}

std::unique_ptr<Aggregator> Results::partial_groups(Budget& budget) const {
  return aggregator_ ? std::make_unique<Aggregator>(program_.find, plan_.keys, budget) : nullptr;
}

Status Results::add(const Batch& batch) {
  if (aggregator_) return aggregator_->add(batch);
  Columns rows{batch.rows};
  rows.vectors.reserve(program_.find.size());
  for (const FindElement& element : program_.find)
    rows.vectors.push_back(batch.columns[element.var]);
  return order(rows);
}

Status Results::finish() {
  if (aggregator_) VARVE_TRY(finish_groups());
  if (!sorter_) return {};
  VARVE_ASSIGN(const std::vector<Row> sorted, sorter_->first_rows());
  for (RowList rest = sorted; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kBatchRows);
    VARVE_TRY(cut(sorter_->table().gather(rest.first(count))));
    rest = rest.subspan(count);
  }
  return {};
}

// A batch of groups has their keys, and then their numbers.
Status Results::finish_groups() {
  const Table& keys = aggregator_->keys();
  const std::vector<Var> vars = members(plan_.keys);
  std::optional<Pipeline> late;
  if (plan_.late) {
    late.emplace(runtime_, *plan_.late, [&](const Batch& groups) { return order_groups(groups); });
  }
  for (Row begin = 0; begin < keys.size(); begin += kBatchRows) {
    VARVE_TRY(budget_.tick(std::min(kBatchRows, keys.size() - begin)));
    const std::vector<Row> numbers = contenders(begin, std::min(begin + kBatchRows, keys.size()));
    if (numbers.empty()) continue;
    Batch groups = batch_of(keys.gather(numbers), vars, plan_);
    Vector column;
    std::ranges::copy(numbers, column.extend(ValueType::kLong, numbers.size()).begin());
    groups.columns.push_back(share(std::move(column)));
    VARVE_TRY(late ? late->push(groups) : order_groups(groups));
  }
  return {};
}

// Leaves out groups that their first aggregate already keeps off the page.
std::vector<Row> Results::contenders(Row begin, Row end) {
  const std::size_t first = sorter_ ? program_.order[0].column : 0;
  const Aggregate kind = program_.find[first].aggregate;
  const bool decides = sorter_ && sorter_->is_full() && kind != Aggregate::kNone &&
                       kind <= Aggregate::kCountDistinct;
  std::vector<Row> groups;
  for (Row group = begin; group < end; ++group) {
    if (decides) {
      const Result<Value> value = aggregator_->result(first, group);
      if (value && sorter_->excludes(*value)) continue;
    }
    groups.push_back(group);
  }
  return groups;
}

Status Results::order_groups(const Batch& groups) {
  Columns rows{groups.rows};
  for (std::size_t i = 0; i < program_.find.size(); ++i) {
    if (program_.find[i].aggregate == Aggregate::kNone) {
      rows.vectors.push_back(groups.columns[program_.find[i].var]);
      continue;
    }
    Vector results;
    for (const std::int64_t group : groups.columns.back()->words()) {
      VARVE_ASSIGN(const Value value, aggregator_->result(i, static_cast<Row>(group)));
      results.push_back(value);
      VARVE_TRY(Charge(budget_).add(results.text_bytes()));
    }
    rows.vectors.push_back(share(std::move(results)));
  }
  return order(rows);
}

Status Results::order(const Columns& rows) { return sorter_ ? sorter_->add(rows) : cut(rows); }

Status Results::cut(const Columns& rows) {
  const std::size_t begin = std::min(skipped_, rows.rows);
  const std::size_t count = std::min(wanted_, rows.rows - begin);
  VARVE_TRY(send(rows, begin, begin + count));
  skipped_ -= begin;
  wanted_ -= count;
  if (complete()) return std::unexpected(Error{Code::kCancelled});
  return {};
}

Result<edn::Form> Results::build(std::size_t column, ValueView value) {
  const FindElement& element = program_.find[column];
  if (!element.pull) {
    const edn::Form items = to_form(value);
    return edn::Form::set({items.items().begin(), items.items().end()});
  }
  VARVE_ASSIGN(const std::optional<EntityId> e,
               placed(named_entity(*element.db, value), *element.form));
  if (!e) return edn::Form();
  return pullers_[column]->pull(*element.pull, *e);
}

// Forms are large, so they go in smaller batches.
Status Results::send(const Columns& rows, std::size_t begin, std::size_t end) {
  constexpr std::size_t kFormBytes = 256 * kKiB;
  while (begin < end) {
    std::vector<Rows::Cells> cells(rows.vectors.size());
    std::size_t stop = built_.empty() ? end : begin;
    for (std::size_t bytes = 0; stop < end && bytes < kFormBytes; ++stop) {
      bytes = 0;
      for (const std::size_t column : built_) {
        VARVE_ASSIGN(edn::Form form, build(column, (*rows.vectors[column])[stop]));
        cells[column].forms.push_back(std::move(form));
        if (pullers_[column]) bytes += pullers_[column]->charge().bytes();
      }
    }
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (pullers_[column]) pullers_[column]->charge().release();
      if (!cells[column].forms.empty()) continue;
      const VectorPtr& given = rows.vectors[column];
      const VectorPtr& all = given->fixed() ? given->spelled() : given;
      cells[column].values = stop - begin == rows.rows ? all : share(all->slice(begin, stop));
    }
    VARVE_TRY(budget_.check());
    VARVE_TRY(sink_.rows(Rows(stop - begin, std::move(cells))));
    begin = stop;
  }
  return {};
}

}  // namespace varve::query
