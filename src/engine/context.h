#pragma once

#include <functional>

#include "base/error.h"
#include "blob/shelf.h"
#include "engine/options.h"
#include "engine/pipeline.h"
#include "engine/published.h"

namespace varve::engine {

// What the engine's background work acts on.
struct Context {
  const Options& options;
  blob::Shelf& shelf;
  Published& published;
  Pipeline& pipeline;

  // Commits a change that makes the new `blobs` reachable. If it surely did not happen, they are
  // removed at once, so that retries cannot fill the disk.
  Status commit(const blob::Blobs& blobs, const std::function<Status(Ledger&)>& change) const {
    bool recorded = false;
    const Status outcome = pipeline.control([&](Ledger& ledger) {
      const Status staged = change(ledger);
      recorded = staged.has_value();
      return staged;
    });
    if (!recorded || (!outcome && outcome.error().code == Code::kNoSpace)) shelf.discard(blobs);
    return outcome;
  }
};

}  // namespace varve::engine
