#include "query/results/results.h"

#include "model/convert.h"
#include "query/syntax/forms.h"

namespace varve::query {

Results::Results(const Program& program, const Sink& sink, Budget& budget)
    : program_(program),
      sink_(sink),
      budget_(budget),
      skipped_(program.offset),
      wanted_(program.limit) {
  for (std::size_t column = 0; column < program.find.size(); ++column) {
    const FindElement& element = program.find[column];
    if (element.aggregate != Aggregate::kNone && !aggregator_)
      aggregator_.emplace(program.find, budget);
    pullers_.push_back(element.pull ? std::make_unique<Puller>(*element.db, budget) : nullptr);
    if (element.pull || element.aggregate == Aggregate::kDistinct) built_.push_back(column);
  }
  if (program.order.empty()) return;
  sorter_.emplace(program.find.size(), program.order,
                  wanted_ == SIZE_MAX ? wanted_ : skipped_ + wanted_, budget);
}

Status Results::add(const Batch& batch) {
  Columns rows{batch.rows};
  rows.vectors.reserve(program_.find.size());
  for (const FindElement& element : program_.find)
    rows.vectors.push_back(batch.columns[element.var]);
  return aggregator_ ? aggregator_->add(rows) : order(rows);
}

Status Results::finish() {
  if (aggregator_) VARVE_TRY(aggregator_->finish([&](const Columns& rows) { return order(rows); }));
  if (!sorter_) return {};
  VARVE_ASSIGN(const std::vector<Row> sorted, sorter_->first_rows());
  for (RowList rest = sorted; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kBatchRows);
    VARVE_TRY(cut(sorter_->table().gather(rest.first(count))));
    rest = rest.subspan(count);
  }
  return {};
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
      const VectorPtr& all = rows.vectors[column];
      cells[column].values = stop - begin == rows.rows ? all : share(all->slice(begin, stop));
    }
    VARVE_TRY(budget_.check());
    VARVE_TRY(sink_.rows(Rows(stop - begin, std::move(cells))));
    begin = stop;
  }
  return {};
}

}  // namespace varve::query
