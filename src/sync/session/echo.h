#pragma once

#include <optional>
#include <set>
#include <vector>

#include "sync/session/frames.h"
#include "sync/view.h"

namespace varve::sync::session {

struct EchoOps {
  // The touched rows that the view does not hold, in runs of at most `most_rows`. They go by the
  // keys that the device sent, so they show it nothing new.
  std::vector<OpLogs> gone;
  std::set<std::size_t> losing;  // their tables
  OpLogs refusal;                // its row, if there was one

  [[nodiscard]] OpLogs all() const;
};

// What repairs every row that the upload, one of UploadReader's, touched. Those that the view holds
// are added to `moves`, which lead from `from` to `to`.
// For an old client so are those below a row whose deletion did not hold: it cannot have kept what
// it was sent of them meanwhile. Nothing if finding those takes more than `budget` rows.
Result<std::optional<EchoOps>> add_echo(const v1::Upload& upload, const Stage& from,
                                        const ViewAt& to, Vintage vintage, std::size_t most_rows,
                                        std::size_t budget, Moves& moves);

}  // namespace varve::sync::session
