#include "log/feed.h"

#include <algorithm>

#include "log/log.h"

namespace varve::log {

struct Feed::State {
  Log log;
  T next = 0;
  Hidden hidden = Hidden::kLeftOut;
  std::shared_ptr<const Page> page;
  T page_end = 0;
  Transaction transaction;
};

Feed::Feed(const Log& log, T from, Hidden hidden)
    : state_(std::make_unique<State>(State{log, from, hidden})) {}
Feed::Feed(Feed&& other) noexcept = default;
Feed& Feed::operator=(Feed&& other) noexcept = default;
Feed::~Feed() = default;

Result<const Transaction*> Feed::next() {
  State& state = *state_;
  if (state.next >= state.log.end()) return nullptr;
  if (state.next >= state.page_end) {
    // A follower that resumes often meets its first page again. A long read should not evict
    // others.
    const auto caching = state.page ? blob::Caching::kBypass : blob::Caching::kKeep;
    VARVE_ASSIGN(state.page, state.log.page(state.next, caching));
    state.page_end = std::min(state.page->end(), state.log.limit_for(state.next));
  }
  state.page->read(state.next++, state.hidden, state.transaction);
  return &state.transaction;
}

}  // namespace varve::log
