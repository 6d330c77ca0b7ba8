#include <algorithm>
#include <optional>

#include "query/exec/chain_solver.h"
#include "query/exec/table_join.h"

namespace varve::query {
namespace {

class ChainJoin final : public TableJoin {
 public:
  ChainJoin(Wiring wiring, std::unique_ptr<Operator> general)
      : TableJoin(std::move(wiring)), general_(std::move(general)) {}

  Status push(const Batch& in) override {
    if (!solver_) return general_->push(in);
    const Columns keys = values_at(in, places_);
    Status solved = solve(keys);
    if (solved) return places_.size() == 2 ? keep_answers(in, keys) : join_answers(in);
    // A predicate failed, perhaps on a row that another hop would drop. Only whole bodies can tell.
    if (solved.error().code != Code::kInvalid) return solved;
    solver_.reset();
    return general_->push(in);
  }

 private:
  Status solve(const Columns& keys) {
    if (!places_.empty()) {
      const VectorPtr& given = keys.vectors[places_.size() == 2 ? chains_.source_place : 0];
      VARVE_ASSIGN(sources_, solver_->solve(given));
    } else if (!std::exchange(solved_all_, true)) {
      VARVE_ASSIGN(sources_, solver_->solve_all());
    }
    return {};
  }

  Status keep_answers(const Batch& in, const Columns& keys) {
    std::vector<Vertex> found = solver_->find(keys.vectors[1 - chains_.source_place]);
    for (Row row = 0; row < in.rows; ++row) {
      if (found[row] == kNoRow) continue;
      if (!solver_->answers(sources_[row]).contains(found[row])) found[row] = kNoRow;
    }
    return filter(in, found);
  }

  Status join_answers(const Batch& in) {
    for (Row row = 0; row < in.rows; ++row) {
      for (const Vertex source : places_.empty() ? RowList(sources_) : RowList(&sources_[row], 1)) {
        const RowList answers = solver_->answers(source).members();
        if (answers.empty()) continue;
        VARVE_TRY(add(in, row, source, wants_answers_ ? answers : answers.first(1)));
        if (step().outputs.empty()) break;
      }
      VARVE_TRY(budget().tick(places_.empty() ? sources_.size() : 0));
    }
    return flush(in);
  }

  Status add(const Batch& in, Row row, Vertex source, RowList answers) {
    while (!answers.empty()) {
      const RowList some = answers.first(std::min(answers.size(), kBatchRows - parents_.size()));
      answers = answers.subspan(some.size());
      parents_.insert(parents_.end(), some.size(), row);
      for (std::size_t i = 0; i < outputs_.size(); ++i) {
        std::vector<Vertex>& output = outputs_[i];
        if (step().outputs[i].place == chains_.source_place) {
          output.insert(output.end(), some.size(), source);
        } else {
          output.insert(output.end(), some.begin(), some.end());
        }
      }
      if (parents_.size() == kBatchRows) VARVE_TRY(flush(in));
    }
    return {};
  }

  Status flush(const Batch& in) {
    std::vector<Vector> columns;
    for (std::vector<Vertex>& output : outputs_) {
      columns.push_back(solver_->values().gather(output));
      output.clear();
    }
    VARVE_TRY(emit(in, parents_, columns));
    parents_.clear();
    return {};
  }

  const ChainPlan& chains_ = *step().relation->chains;
  const std::vector<std::size_t> places_ = key_places();
  const bool wants_answers_ = std::ranges::count(output_places(), 1 - chains_.source_place) > 0;
  std::unique_ptr<Operator> general_;
  std::optional<ChainSolver> solver_{std::in_place, runtime(), chains_};
  std::vector<Vertex> sources_;  // by row; or all, if no argument is given
  bool solved_all_ = false;

  std::vector<Row> parents_;
  std::vector<std::vector<Vertex>> outputs_{step().outputs.size()};
};

}  // namespace

std::unique_ptr<Operator> make_chain_join(Wiring wiring, std::unique_ptr<Operator> general) {
  return std::make_unique<ChainJoin>(std::move(wiring), std::move(general));
}

}  // namespace varve::query
