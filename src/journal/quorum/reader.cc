#include "journal/quorum/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "journal/quorum/channels.h"
#include "journal/quorum/unproven.h"
#include "journal/record.h"
#include "journal/segment.h"

namespace varve::journal {
namespace {

constexpr std::uint32_t kMostPolledRecords = 5000;
// After this, the next node is asked too.
constexpr Millis kPollPatience = 50;
// How long a node that refused a poll is left alone.
constexpr Millis kPollPenalty = 500;
// A leader writes more often than this, so polls that bring nothing for so long may be stuck.
constexpr Millis kStallTime = 400;
constexpr Millis kSurveyInterval = 100;
// Well over any segment of ours: a limit, a piece, and the largest record.
constexpr std::size_t kMostDownloadedBytes = 256 * kMiB;

class Reader final : public QuorumReader {
 public:
  Reader(const Quorum& quorum, Listener listener)
      : listener_(std::move(listener)),
        polled_(quorum.uri.nodes.size()),
        channels_(quorum),
        grown_at_(channels_.now()),
        moved_at_(grown_at_) {}

  Status poll() override {
    if (has_finalized_next()) return read_finalized();
    const Millis now = channels_.now();
    const bool stuck = !can_poll() || now - moved_at_ >= scaled(kStallTime);
    if (lost_ || (stuck && now >= survey_at_)) return survey();
    ask_next_node();
    return take_answers();
  }

  Status survey() override {
    const Millis began = channels_.now();
    const bool suspected_gap = std::exchange(suspects_gap_, false);
    lost_ = false;
    survey_at_ = began + scaled(kSurveyInterval);
    VARVE_TRY(list_segments());
    surveyed_at_ = began;
    if (began - moved_at_ >= scaled(kStallTime)) {
      // What waits for proof may be what a recovery dropped.
      unproven_.clear();
      moved_at_ = began;
    }
    if (has_finalized_next()) return read_finalized();

    const auto later = std::ranges::upper_bound(segments_, next_, {}, &Located::first);
    if (later == segments_.end()) return read_open();
    // A segment is finalized on a majority before the next begins, but nodes do not answer at one
    // moment. So only a second survey shows that it is gone.
    lost_ = true;
    suspects_gap_ = !suspected_gap;
    if (suspected_gap) skip_to(later->first);
    return {};
  }

  void rest(Millis duration) override { channels_.rest(duration); }
  void wake() override { channels_.wake(); }

  void vouch(Mark mark) override {
    const std::lock_guard lock(vouching_);
    if (std::tie(mark.epoch, mark.index) > std::tie(vouched_.epoch, vouched_.index))
      vouched_ = mark;
  }

  void seek(LogIndex next) override {
    next_ = next;
    unproven_.clear();
    segments_.clear();
    suspects_gap_ = false;
    lost_ = true;
  }

  [[nodiscard]] LogIndex next() const override { return next_; }
  [[nodiscard]] bool is_behind() const override {
    return lost_ || has_finalized_next() || has_listed_more();
  }
  [[nodiscard]] Millis grown_at() const override { return grown_at_; }
  [[nodiscard]] Millis surveyed_at() const override { return surveyed_at_; }

 private:
  struct Located {
    LogIndex first;
    LogIndex last;
    bool finalized;
    std::size_t node;
    std::string url;
  };
  struct Polled {
    LogIndex since{};
    std::optional<Answer> answer;
    Millis refused_until = 0;
  };

  [[nodiscard]] Millis scaled(Millis interval) const { return channels_.quorum().scaled(interval); }

  [[nodiscard]] bool refuses(std::size_t node) const {
    return channels_.now() < polled_[node].refused_until;
  }

  // Nodes that serve polls may all be out of step unless they are a majority.
  [[nodiscard]] bool can_poll() const {
    std::size_t serving = 0;
    for (std::size_t node = 0; node < polled_.size(); ++node) serving += refuses(node) ? 0 : 1;
    return serving >= channels_.quorum().uri.majority();
  }

  // Nodes take turns, so that one that lags or hangs delays little.
  void ask_next_node() {
    for (std::size_t left = polled_.size(); left > 0; --left) {
      const std::size_t node = turn_++ % polled_.size();
      Polled& polled = polled_[node];
      if (!channels_[node].is_idle() || polled.answer || refuses(node)) continue;
      polled.since = next_ + unproven_.size();
      channels_.post(node, {.method = Method::kGetJournaledEdits,
                            .encode =
                                [since = polled.since](const Stamp& stamp) {
                                  return edits_request(stamp.journal, since, kMostPolledRecords);
                                },
                            .done = [&polled](const Answer& answer) { polled.answer = answer; }});
      channels_.run_until([&polled] { return polled.answer.has_value(); }, scaled(kPollPatience));
      return;
    }
  }

  Status take_answers() {
    take_vouch();
    for (Polled& polled : polled_) {
      if (!polled.answer) continue;
      const Answer answer = *std::exchange(polled.answer, std::nullopt);
      if (const std::optional<std::string> frames = answer ? read_edits(*answer) : std::nullopt) {
        VARVE_TRY(take_unproven(*frames, polled.since));
      } else if (answer || !answer.error().exception.ends_with("NewerTxnIdException")) {
        polled.refused_until = channels_.now() + scaled(kPollPenalty);
      }
    }
    return {};
  }

  // `frames` begin at `index`, which may be before what is wanted.
  Status take_unproven(std::string_view frames, LogIndex index) {
    const LogIndex wanted = next_ + unproven_.size();
    if (index > wanted) return {};
    for (; const std::optional<Frame> frame = read_frame(frames, index, index); index = index + 1) {
      frames.remove_prefix(frame->size());
      if (index < wanted) continue;
      VARVE_ASSIGN(const Record record, read_record(*frame));
      notice(record);
      if (!unproven_.add(record)) {
        // The writer has changed, so a segment has been finalized.
        lost_ = channels_.now() >= survey_at_;
        break;
      }
      moved_at_ = channels_.now();
      release();
    }
    return {};
  }

  void take_vouch() {
    {
      const std::lock_guard lock(vouching_);
      unproven_.vouch(vouched_);
    }
    release();
  }

  void release() {
    unproven_.release([this](const Unproven::Entry& entry) { deliver(entry.head, entry.payload); });
  }

  void deliver(const RecordHead& head, std::string_view payload) {
    next_ = head.index + 1;
    suspects_gap_ = false;
    if (head.kind == RecordKind::kData) listener_.record(head.index, payload);
  }

  void skip_to(LogIndex index) {
    next_ = index;
    unproven_.clear();
    listener_.skipped_to(index);
  }

  // Takes what any record tells of the writer, proven or not.
  void notice(const Record& record) {
    const RecordHead& head = record.head;
    notice_index(head.index);
    if (std::tie(head.epoch, head.index) <= std::tie(newest_.epoch, newest_.index)) return;
    if (head.kind == RecordKind::kStart) return;
    newest_ = {head.epoch, head.index};
    grown_at_ = channels_.now();
    if (head.kind != RecordKind::kSeal || !listener_.note) return;
    std::string note;
    record.unmask(note);
    listener_.note(head.epoch, note);
  }

  void notice_index(LogIndex index) {
    if (index <= highest_) return;
    highest_ = index;
    grown_at_ = channels_.now();
  }

  Status list_segments() {
    segments_.clear();
    Status outcome = add_manifests(true);
    // A stock node that has restarted keeps the segment that it had open. Until reading has passed
    // that, it can list only its finalized ones.
    if (!outcome && outcome.error().cause.contains("Invalid log manifest")) {
      outcome = add_manifests(false);
    }
    std::ranges::stable_sort(segments_, {}, [](const Located& located) {
      return std::tuple(located.first, located.last);
    });
    return outcome;
  }

  Status add_manifests(bool with_open) {
    const Quorum& quorum = channels_.quorum();
    const auto encode = [since = next_, with_open](const Stamp& stamp) {
      return manifest_request(stamp.journal, since, with_open);
    };
    const auto take = [&](std::size_t node, const std::string& response) -> std::optional<Refusal> {
      const std::optional<Manifest> manifest = read_manifest(response);
      if (!manifest) return Channels::malformed();
      for (const Manifest::Segment& segment : manifest->segments) {
        notice_index(segment.last);
        segments_.push_back(
            {segment.first, segment.last, segment.finalized, node,
             segment_url(quorum.uri.nodes[node], manifest->http.from_url, manifest->http.port,
                         quorum.uri.name, quorum.identity, segment.first, segment.finalized)});
      }
      return std::nullopt;
    };
    VARVE_TRY(channels_.ask({Method::kGetEditLogManifest, encode}, take));
    return {};
  }

  [[nodiscard]] bool is_finalized_next(const Located& segment) const {
    return segment.finalized && segment.first <= next_ && next_ <= segment.last;
  }
  [[nodiscard]] bool has_finalized_next() const {
    return std::ranges::any_of(
        segments_, [this](const Located& segment) { return is_finalized_next(segment); });
  }

  // In the newest segment's longest copy. Open copies of earlier segments are stale.
  [[nodiscard]] bool has_listed_more() const {
    return !segments_.empty() && segments_.back().last >= next_ + unproven_.size();
  }

  // Any copy will do. A bad one is read as far as it is sound, and the next goes on from there.
  Status read_finalized() {
    const auto found = std::ranges::find_if(
        segments_, [this](const Located& segment) { return is_finalized_next(segment); });
    const Located segment = std::move(*found);
    segments_.erase(found);
    unproven_.clear();
    const Status outcome = read_copy(segment);
    moved_at_ = channels_.now();
    if (outcome || has_finalized_next()) {
      lost_ = !has_finalized_next();
      return {};
    }
    return outcome;
  }

  Status read_copy(const Located& segment) {
    VARVE_ASSIGN(const std::string bytes, download(segment));
    std::string_view frames = frames_of(bytes);
    std::string payload;
    for (LogIndex index = segment.first; index <= segment.last; index = index + 1) {
      const std::optional<Frame> frame = read_frame(frames, index, index);
      if (!frame) {
        return fail(
            Code::kDamaged,
            fmt::format("journal record {} is damaged or missing", std::to_underlying(index)),
            channels_.quorum().uri.nodes[segment.node]);
      }
      frames.remove_prefix(frame->size());
      if (index < next_) continue;
      VARVE_ASSIGN(const Record record, read_record(*frame));
      notice(record);
      record.unmask(payload);
      deliver(record.head, payload);
    }
    return {};
  }

  // Downloading is the costly way to follow: for nodes that do not serve polls, or not from so far
  // back. Each copy is tried once, so that one which cannot be read holds nothing up.
  Status read_open() {
    Status outcome;
    while (has_listed_more()) {
      const Located segment = segments_.back();
      if (!refuses(segment.node)) {
        turn_ = segment.node;
        ask_next_node();
        VARVE_TRY(take_answers());
        if (!refuses(segment.node)) return {};
      }
      segments_.pop_back();
      const Result<std::string> bytes = download(segment);
      outcome =
          bytes ? take_unproven(frames_of(*bytes), segment.first) : std::unexpected(bytes.error());
    }
    return outcome;
  }

  Result<std::string> download(const Located& segment) const {
    const Quorum& quorum = channels_.quorum();
    std::string bytes;
    const auto collect = [&bytes](std::string_view piece) -> Status {
      bytes += piece;
      if (bytes.size() <= kMostDownloadedBytes) return {};
      return fail(Code::kLimit, "it is too large");
    };
    const Status outcome = quorum.network->download(segment.url, quorum.timeout, collect);
    if (outcome) return bytes;
    return fail(Code::kUnavailable,
                fmt::format("segment {} could not be read: {}", std::to_underlying(segment.first),
                            outcome.error().cause),
                quorum.uri.nodes[segment.node]);
  }

  static std::string_view frames_of(std::string_view segment) {
    return segment.substr(std::min(segment.size(), kSegmentHeader.size()));
  }

  const Listener listener_;
  std::vector<Polled> polled_;
  Channels channels_;
  std::size_t turn_ = 0;

  LogIndex next_{1};
  Unproven unproven_;
  std::vector<Located> segments_;  // from the last survey, in order
  bool lost_ = true;               // polls cannot go on before a survey
  bool suspects_gap_ = false;

  Mark newest_;  // of the records that it has seen
  LogIndex highest_{};
  Millis grown_at_;
  Millis moved_at_;  // when it last got a record that it lacked
  Millis surveyed_at_ = INT64_MIN / 2;
  Millis survey_at_ = 0;

  std::mutex vouching_;
  Mark vouched_;
};

}  // namespace

std::unique_ptr<QuorumReader> QuorumReader::open(const Quorum& quorum, Listener listener) {
  return std::make_unique<Reader>(quorum, std::move(listener));
}

}  // namespace varve::journal
