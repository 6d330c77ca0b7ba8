#pragma once

#include <deque>
#include <vector>

#include "query/data/vertex_set.h"
#include "query/exec/pipeline.h"
#include "query/plan/chains.h"

namespace varve::query {

// Solves a ChainPlan for the sources that it is asked about, and reads only what they lead to.
// It numbers the values that it meets, and each stage has a set of those for each source. It works
// in rounds, each of which passes on only what the sets gained in the one before.
// After a failure it is of no more use.
class ChainSolver {
 public:
  ChainSolver(Runtime& runtime, const ChainPlan& plan);

  // Both find every answer, and return the sources: the rows of `values`, or all that there are.
  Result<std::vector<Vertex>> solve(const VectorPtr& values);
  Result<std::vector<Vertex>> solve_all();

  // For a source that was solved. They never change.
  [[nodiscard]] const VertexSet& answers(Vertex source) const;
  // By vertex.
  [[nodiscard]] const Vector& values() const { return numbers_.table()[0]; }
  // Each row's vertex, or kNoRow for a value that it never met.
  [[nodiscard]] std::vector<Vertex> find(const VectorPtr& values) const {
    return numbers_.find({values->size(), {values}});
  }

 private:
  // What one source leads to in one stage.
  struct Line {
    Vertex source = 0;
    std::uint32_t stage = 0;
    VertexSet set;
    std::vector<Line*> listeners;  // those that include it
    std::uint32_t passed = 0;      // how many of its members have been passed on
    bool queued = false;
  };
  // What has been read of a link.
  struct Pairs {
    std::unique_ptr<Pipeline> reader;
    std::vector<VertexSet> sets;      // by vertex
    std::vector<std::uint8_t> asked;  // likewise
    std::vector<Vertex> unread;       // asked for
  };
  // A long that was numbered lately.
  struct Hint {
    std::int64_t word = 0;
    Vertex vertex = kNoRow;
  };
  static constexpr std::size_t kMostHints = 16384;

  Result<std::vector<Vertex>> number(const VectorPtr& values);
  Result<std::vector<Vertex>> number_by_hash(const VectorPtr& values);
  Status take_pairs(const ChainLink& link, const Batch& batch, Pairs& pairs);
  Line& line_of(std::size_t stage, Vertex source);
  void demand(std::size_t goal, Vertex source);
  template <typename Change>
  void change(Line& line, const Change& apply);

  Status solve_for(std::span<const Vertex> sources);
  void ask_links(const Line& line);
  Status read_links();
  Status pass_on(Line& line, std::size_t end);
  Status follow_link(const Line& line, std::size_t begin, const Pairs& pairs, Line& target);
  Status follow_goal(const Line& line, std::size_t begin, std::size_t goal, Line& target);
  Status pour(const Line& from, std::size_t begin, Line& target);
  Status spend(std::size_t work);

  const ChainPlan& plan_;
  Budget& budget_;
  // Its own, since the query may outlive its failure, which leaves the links' rules half solved.
  Runtime runtime_;
  RowSet numbers_;
  std::vector<Hint> hints_;   // by their low bits
  std::size_t vertices_ = 0;  // how many the arrays below have room for
  std::vector<Pairs> links_;
  std::vector<std::vector<Line*>> stages_;  // then by source; null for an empty one
  std::deque<Line> lines_;
  std::vector<Line*> queue_;  // those with members to pass on

  Charge charge_;
  std::size_t bytes_ = 0;  // of the lines and sets, which spend() charges for
};

// Joins rows with the answers of the step's relation, which has chains. `general` does that too.
std::unique_ptr<Operator> make_chain_join(Wiring wiring, std::unique_ptr<Operator> general);

}  // namespace varve::query
