#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/logging.h"
#include "journal/node/replica.h"
#include "journal/quorum/messages.h"

namespace varve::journal::node {
namespace {

// While something is known to be missing, the pause between rounds doubles up to the interval.
constexpr Millis kShortestPausesPerInterval = 40;
constexpr Millis kIntervalsPerScrub = 6;
// Peers get a fifth of the interval to answer, in slices so that a stop is noticed.
constexpr int kWaitSlices = 20;
constexpr Millis kSlicesPerInterval = 100;

}  // namespace

void Replica::repair(const Cancellation& stop) {
  const Millis now = options_.clock->elapsed();
  std::vector<std::string> peers;
  const Outcome<> usable = in_turn([&]() -> Outcome<> {
    note_committed();
    if (!rewound_) peers = writers_peers_;
    for (const Uri& uri : options_.peers) {
      if (uri.name != name_ || rewound_) continue;
      for (const std::string& peer : uri.nodes) {
        if (std::ranges::count(peers, peer) == 0) peers.push_back(peer);
      }
    }
    return {};
  });
  if (!usable) return;

  scrub(now >= next_scrub_);
  if (now >= next_scrub_) next_scrub_ = now + (options_.repair_interval * kIntervalsPerScrub);

  if (peers.empty() || options_.network == nullptr) return;
  if (repair_wanted_.exchange(false)) {
    round_pause_ = 0;
  } else if (now < next_round_) {
    return;
  }
  consult_peers(peers, stop);
  const std::scoped_lock lock(turn_);
  const Millis longest = options_.repair_interval;
  const Millis shortest = longest / kShortestPausesPerInterval;
  round_pause_ = has_gap() ? std::clamp(round_pause_ * 2, shortest, longest) : longest;
  next_round_ = options_.clock->elapsed() + round_pause_;
}

// Reads one finalized segment: one that has not been read since the start, or else the next in
// turn.
void Replica::scrub(bool round_is_due) {
  std::vector<Segment> sound = catalog_.all();
  std::erase_if(sound,
                [](const Segment& segment) { return !segment.finalized || segment.damaged; });
  auto chosen = std::ranges::find(sound, std::uint64_t{0}, &Segment::size);
  if (chosen == sound.end()) {
    if (!round_is_due || sound.empty()) return;
    chosen = std::ranges::upper_bound(sound, scrubbed_, {}, &Segment::first);
    if (chosen == sound.end()) chosen = sound.begin();
    scrubbed_ = chosen->first;
  }
  if (!open_verified(*chosen)) std::ignore = recheck(chosen->first);  // which reports what it finds
}

void Replica::consult_peers(const std::vector<std::string>& peers, const Cancellation& stop) {
  const std::string request = manifest_request(name_, LogIndex{}, false);
  const std::unique_ptr<Links> links = options_.network->connect(peers);
  for (std::size_t peer = 0; peer < peers.size(); ++peer) {
    links->send(peer, CallId{peer + 1}, Method::kGetEditLogManifest, request);
  }
  const Millis slice = std::max<Millis>(options_.repair_interval / kSlicesPerInterval, 1);
  std::vector<bool> heard(peers.size());
  for (int slices = 0;
       slices < kWaitSlices && std::ranges::count(heard, false) > 0 && !stop.cancelled();) {
    const std::optional<Links::Reply> reply = links->receive(slice);
    if (!reply) ++slices;
    if (!reply || heard[reply->node]) continue;
    heard[reply->node] = true;
    if (reply->answer) fetch_listed(peers[reply->node], *reply->answer, stop);
  }
}

// Takes what it lacks of the finalized segments in a peer's response to getEditLogManifest.
void Replica::fetch_listed(const std::string& peer, const std::string& response,
                           const Cancellation& stop) {
  const auto listed = read_manifest(response);
  const Outcome<Version> own = version();
  if (!listed || !own) return;
  for (const auto& segment : listed->segments) {
    if (!segment.finalized || stop.cancelled()) continue;
    const std::string url = segment_url(peer, listed->http.from_url, listed->http.port, name_,
                                        own->identity, segment.first, true);
    const Outcome<> fetched = fetch_missing(url, segment.first, segment.last, stop);
    if (fetched) continue;
    const Error& error = fetched.error().error;
    report(Severity::kInfo, fmt::format("journal {}: cannot repair: {}", name_, error.message()));
    // Its other segments are worth trying only if the trouble was with this one.
    if (error.code != Code::kDamaged && error.code != Code::kNotFound) return;
  }
}

Outcome<> Replica::fetch_missing(const std::string& url, LogIndex first, LogIndex last,
                                 const Cancellation& stop) {
  if (const auto own = catalog_.find(first); own && own->finalized && !own->damaged) return {};
  std::uint64_t history = 0;
  VARVE_ASSIGN(const bool wanted, in_turn([&]() -> Outcome<bool> {
                 history = history_;
                 return lacks(first, last);
               }));
  if (!wanted) return {};
  Download download(folder_.fs(), scratch_path(), first, last);
  VARVE_TRY(fetch(download, url, stop));
  return in_turn([&]() -> Outcome<> {
    if (history != history_ || !lacks(first, last)) return {};
    VARVE_TRY(segments_.install(download));
    report(Severity::kInfo, fmt::format("journal {}: fetched records {} to {} from a peer", name_,
                                        std::to_underlying(first), std::to_underlying(last)));
    return {};
  });
}

// A finalized segment is what any recovery of it must decide, so taking one disturbs none.
bool Replica::lacks(LogIndex first, LogIndex last) const {
  if (rewound_ || first == LogIndex{} || last < first || last > kHighestIndex) return false;
  if (last <= segments_.purged() || segments_.open_first() == first) return false;
  return std::ranges::none_of(catalog_.all(), [&](const Segment& own) {
    const bool replaceable = own.damaged && own.first == first && own.last == last;
    return own.finalized && own.first <= last && own.last >= first && !replaceable;
  });
}

bool Replica::has_gap() const {
  const std::vector<Segment> segments = catalog_.all();
  LogIndex covered = segments_.purged();
  for (const Segment& segment : segments) {
    if (segment.damaged || segment.first > covered + 1) return true;
    if (!segment.finalized && &segment != &segments.back()) return true;
    covered = std::max(covered, segment.last);
  }
  return false;
}

}  // namespace varve::journal::node
