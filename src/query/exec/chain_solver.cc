#include "query/exec/chain_solver.h"

#include <algorithm>
#include <array>
#include <bit>

namespace varve::query {

ChainSolver::ChainSolver(Runtime& runtime, const ChainPlan& plan)
    : plan_(plan),
      budget_(runtime.budget()),
      runtime_(runtime.planner(), budget_),
      numbers_(1, budget_),
      hints_(1),
      links_(plan.links.size()),
      stages_(plan.stages.size()),
      charge_(budget_) {
  for (std::size_t i = 0; i < links_.size(); ++i) {
    links_[i].reader = std::make_unique<Pipeline>(
        runtime_, plan.links[i].plan,
        [this, i](const Batch& batch) { return take_pairs(plan_.links[i], batch, links_[i]); });
  }
}

Result<std::vector<Vertex>> ChainSolver::solve(const VectorPtr& values) {
  VARVE_ASSIGN(std::vector<Vertex> sources, number(values));
  VARVE_TRY(solve_for(sources));
  return sources;
}

Result<std::vector<Vertex>> ChainSolver::solve_all() {
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const ChainLink& link = plan_.links[i];
    if (link.whole) VARVE_TRY(links_[i].reader->push(unit_batch(link.plan)));
  }
  std::vector<Vertex> sources;
  for (Vertex vertex = 0; vertex < numbers_.size(); ++vertex) {
    const auto starts = [&](const Pairs& pairs) { return pairs.sets[vertex].size() > 0; };
    if (std::ranges::any_of(links_, starts)) sources.push_back(vertex);
  }
  bytes_ += sources.capacity() * sizeof(Vertex);
  VARVE_TRY(solve_for(sources));
  return sources;
}

const VertexSet& ChainSolver::answers(Vertex source) const {
  static const VertexSet none;
  const Line* line = stages_[ChainPlan::answers_of(0)][source];
  return line != nullptr ? line->set : none;
}

// Values are mostly entity ids, which are dense, so their low bits find nearly all known ones.
Result<std::vector<Vertex>> ChainSolver::number(const VectorPtr& values) {
  if (!values->all_of(ValueType::kLong)) return number_by_hash(values);
  const auto words = values->words();
  const auto hint_for = [&](Row row) -> Hint& { return hints_[words[row] & (hints_.size() - 1)]; };
  std::vector<Vertex> vertices(words.size());
  std::vector<Row> missed;
  for (Row row = 0; row < words.size(); ++row) {
    const Hint& hint = hint_for(row);
    vertices[row] = hint.vertex;
    if (hint.word != words[row] || hint.vertex == kNoRow) missed.push_back(row);
  }
  if (missed.empty()) return vertices;
  VARVE_ASSIGN(const std::vector<Vertex> found, number_by_hash(share(values->gather(missed))));
  if (hints_.size() < std::min(numbers_.size(), kMostHints)) {
    hints_.assign(std::min(2 * std::bit_ceil(numbers_.size()), kMostHints), {});
  }
  for (std::size_t i = 0; i < missed.size(); ++i) {
    vertices[missed[i]] = found[i];
    hint_for(missed[i]) = {words[missed[i]], found[i]};
  }
  return vertices;
}

Result<std::vector<Vertex>> ChainSolver::number_by_hash(const VectorPtr& values) {
  VARVE_ASSIGN(std::vector<Vertex> vertices, numbers_.insert({values->size(), {values}}));
  if (numbers_.size() <= vertices_) return vertices;
  const std::size_t more = std::max(numbers_.size() - vertices_, vertices_ / 2);
  bytes_ += more * (links_.size() * (sizeof(VertexSet) + 1) + stages_.size() * sizeof(void*));
  VARVE_TRY(spend(0));
  vertices_ += more;
  const auto lengthen = [&](auto& array) {
    array.reserve(vertices_);
    array.resize(vertices_);
  };
  for (Pairs& pairs : links_) {
    lengthen(pairs.sets);
    lengthen(pairs.asked);
  }
  std::ranges::for_each(stages_, lengthen);
  return vertices;
}

// The pairs of one `from` mostly come together.
Status ChainSolver::take_pairs(const ChainLink& link, const Batch& batch, Pairs& pairs) {
  const Vector& from = *batch.columns[link.from];
  const auto words = from.words();
  std::vector<Row> starts = {0};
  for (Row row = 1; row < batch.rows; ++row) {
    if (words[row] != words[row - 1] || !from.uniform()) starts.push_back(row);
  }
  VARVE_ASSIGN(const std::vector<Vertex> sources, number(share(from.gather(starts))));
  VARVE_ASSIGN(const std::vector<Vertex> targets, number(batch.columns[link.to]));
  starts.push_back(static_cast<Row>(batch.rows));
  for (std::size_t i = 0; i < sources.size(); ++i) {
    VertexSet& set = pairs.sets[sources[i]];
    bytes_ -= set.bytes();
    set.add(std::span(targets).subspan(starts[i], starts[i + 1] - starts[i]));
    bytes_ += set.bytes();
  }
  return spend(batch.rows);
}

ChainSolver::Line& ChainSolver::line_of(std::size_t stage, Vertex source) {
  Line*& line = stages_[stage][source];
  if (line == nullptr) {
    line = &lines_.emplace_back(Line{source, static_cast<std::uint32_t>(stage)});
    bytes_ += sizeof(Line) + 4 * sizeof(void*);  // with its places in the queue and the round
  }
  return *line;
}

template <typename Change>
void ChainSolver::change(Line& line, const Change& apply) {
  bytes_ -= line.set.bytes();
  apply(line.set);
  bytes_ += line.set.bytes();
  if (line.set.size() > line.passed && !std::exchange(line.queued, true)) queue_.push_back(&line);
}

void ChainSolver::demand(std::size_t goal, Vertex source) {
  const std::size_t stage = ChainPlan::start_of(goal);
  if (stages_[stage][source] != nullptr) return;
  change(line_of(stage, source), [&](VertexSet& set) { set.add({&source, 1}); });
}

Status ChainSolver::solve_for(std::span<const Vertex> sources) {
  for (const Vertex source : sources) {
    demand(0, source);
    VARVE_TRY(spend(0));
  }
  std::vector<std::pair<Line*, std::size_t>> round;
  while (!queue_.empty()) {
    round.clear();
    for (Line* line : queue_) {
      round.emplace_back(line, line->set.size());
      ask_links(*line);
      VARVE_TRY(spend(line->set.size() - line->passed));
    }
    queue_.clear();
    VARVE_TRY(read_links());
    for (const auto& [line, end] : round) VARVE_TRY(pass_on(*line, end));
  }
  return {};
}

void ChainSolver::ask_links(const Line& line) {
  for (const ChainProduct& product : plan_.stages[line.stage]) {
    if (product.factor.is_goal || plan_.links[product.factor.index].whole) continue;
    Pairs& pairs = links_[product.factor.index];
    for (const Vertex vertex : line.set.members().subspan(line.passed)) {
      if (pairs.asked[vertex] != 0) continue;
      pairs.asked[vertex] = 1;
      pairs.unread.push_back(vertex);
    }
  }
}

Status ChainSolver::read_links() {
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const ChainLink& link = plan_.links[i];
    for (RowList rest = links_[i].unread; !rest.empty();) {
      const std::size_t count = std::min(rest.size(), kBatchRows);
      const Columns from = numbers_.table().gather(rest.first(count));
      VARVE_TRY(links_[i].reader->push(batch_of(from, {&link.from, 1}, link.plan)));
      rest = rest.subspan(count);
    }
    links_[i].unread.clear();
  }
  return {};
}

// The links have been read for its members before `end`. Later ones wait for the next round.
Status ChainSolver::pass_on(Line& line, std::size_t end) {
  const std::size_t begin = std::exchange(line.passed, static_cast<std::uint32_t>(end));
  line.queued = line.set.size() > end;
  if (line.queued) queue_.push_back(&line);
  for (Line* listener : line.listeners) VARVE_TRY(pour(line, begin, *listener));
  for (const auto& [factor, stage] : plan_.stages[line.stage]) {
    Line& target = line_of(stage, line.source);
    VARVE_TRY(factor.is_goal ? follow_goal(line, begin, factor.index, target)
                             : follow_link(line, begin, links_[factor.index], target));
  }
  return {};
}

// In this and the next, `target` may be `line`, whose members then move.
Status ChainSolver::follow_link(const Line& line, std::size_t begin, const Pairs& pairs,
                                Line& target) {
  constexpr std::size_t kStretch = 1024;
  while (begin < line.passed) {
    std::size_t work = 0;
    change(target, [&](VertexSet& set) {
      std::array<Vertex, kStretch + VertexSet::kTiny> gathered;
      std::size_t count = 0;
      for (; begin < line.passed && work < kStretch; ++begin) {
        const VertexSet& next = pairs.sets[line.set.members()[begin]];
        work += next.size() + 1;
        if (next.size() > VertexSet::kTiny) {
          set.absorb(next, 0, next.size());
        } else if (next.size() > 0) {
          next.copy_tiny(gathered.data() + count);
          count += next.size();
        }
      }
      set.add({gathered.data(), count});
    });
    VARVE_TRY(spend(work));
  }
  return {};
}

Status ChainSolver::follow_goal(const Line& line, std::size_t begin, std::size_t goal,
                                Line& target) {
  for (; begin < line.passed; ++begin) {
    const Vertex source = line.set.members()[begin];
    demand(goal, source);
    Line& answers = line_of(ChainPlan::answers_of(goal), source);
    if (&answers == &target) continue;
    answers.listeners.push_back(&target);
    bytes_ += 2 * sizeof(void*);
    VARVE_TRY(pour(answers, 0, target));
  }
  return {};
}

// Gives `target` what `from` has passed on, from its member `begin`.
Status ChainSolver::pour(const Line& from, std::size_t begin, Line& target) {
  change(target, [&](VertexSet& set) { set.absorb(from.set, begin, from.passed); });
  return spend((from.passed - begin) / 8);
}

// Sets are charged for just after they grow. None outgrows the values, which are charged for first.
Status ChainSolver::spend(std::size_t work) {
  if (bytes_ > charge_.bytes()) VARVE_TRY(charge_.add(bytes_ - charge_.bytes()));
  return budget_.tick(work);
}

}  // namespace varve::query
