#include "engine/parts.h"

#include <algorithm>

namespace varve::engine {

Term::Term(std::uint64_t ordinal, std::shared_ptr<journal::Journal> writer, const Options& options,
           blob::Shelf& shelf, Published& published, CheckpointRecord checkpoint)
    : number(ordinal),
      journal(std::move(writer)),
      pipeline(*journal, published, options),
      context{options, shelf, published, pipeline},
      maintenance(context, std::move(checkpoint)) {}

Status check_options(const Options& options) {
  if (options.memtable_bytes < 4 * kKiB || options.checkpoint_bytes < 4 * kKiB) {
    return fail(Code::kInvalid, "the memtable and the checkpoint size must each be at least 4 KiB");
  }
  const Limits& limits = options.limits;
  if (std::max({limits.max_transaction_bytes, limits.max_value_bytes,
                limits.max_indexed_value_bytes}) > kLargestTransaction) {
    return fail(Code::kInvalid, "a limit on transactions or values must be at most 1 GiB");
  }
  if (limits.max_nesting > kDeepestNesting || limits.max_query_threads > kMostQueryThreads) {
    return fail(Code::kInvalid, "the limits on nesting and on threads must each be at most 1024");
  }
  return {};
}

void Engine::Parts::begin_term(std::shared_ptr<journal::Journal> journal,
                               CheckpointRecord checkpoint) {
  auto term = std::make_shared<Term>(++terms_, std::move(journal), options, *shelf, published,
                                     std::move(checkpoint));
  const std::lock_guard lock(mutex_);
  term_ = std::move(term);
}

std::shared_ptr<Term> Engine::Parts::take_term() {
  const std::lock_guard lock(mutex_);
  return std::move(term_);
}

Result<std::shared_ptr<Term>> Engine::Parts::term() const {
  const std::lock_guard lock(mutex_);
  if (term_) return term_;
  return fail(Code::kNoLeader, "this server does not lead");
}

Result<std::shared_ptr<Term>> Engine::Parts::confirmed_term() const {
  VARVE_ASSIGN(std::shared_ptr<Term> current, term());
  VARVE_TRY(current->pipeline.control([](Ledger& /*ledger*/) { return Status(); }));
  return current;
}

Status Engine::Parts::control(const std::function<Status(Ledger&)>& change) const {
  VARVE_ASSIGN(const std::shared_ptr<Term> current, term());
  return current->pipeline.control(change);
}

}  // namespace varve::engine
