#include "sink/verify.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "base/random.h"
#include "sink/documents.h"
#include "sink/handshake.h"
#include "sink/layout.h"
#include "sink/source.h"
#include "sink/specs.h"
#include "table/rows.h"

namespace varve::sink {
namespace {

using FindingVisitor = std::function<Status(const v1::SinkFinding&)>;

// Beyond these, a row that differs is listed without its columns.
constexpr std::size_t kMostDetailed = 10'000;

std::uint64_t hash_text(std::string_view text) { return hash_value(ValueView::string(text)); }

std::vector<std::uint64_t> hash_cells(const PlainRow& row) {
  std::vector<std::uint64_t> hashes(row.cells.size());
  std::ranges::transform(row.cells, hashes.begin(), hash_text);
  return hashes;
}

std::uint64_t hash_row(const PlainRow& row) {
  std::uint64_t hash = 0;
  for (const std::string& cell : row.cells) hash = split_mix(hash ^ hash_text(cell), 1);
  return hash;
}

// The keys whose hash leaves this remainder.
struct Share {
  std::uint64_t remainder = 0;
  std::uint64_t divisor = 1;
};

// Compares a share of one table.
class Comparison {
 public:
  Comparison(const Layout::Binding& binding, const Encoder& encoder,
             std::optional<table::TableView> view, Share share, const FindingVisitor& visit,
             const Cancellation& stop)
      : binding_(binding),
        encoder_(encoder),
        view_(std::move(view)),
        share_(share),
        visit_(visit),
        stop_(stop) {}

  // Returns how many rows the source has.
  Result<std::uint64_t> begin() {
    VARVE_TRY(for_source_rows([&](std::uint64_t key, const PlainRow& row) {
      unmatched_[key] = hash_row(row);
      return Status();
    }));
    return unmatched_.size();
  }

  Status take(std::string_view document) {
    VARVE_ASSIGN(const PlainRow row, plain_row(binding_, document));
    const std::uint64_t key = hash_text(row.key);
    if (key % share_.divisor != share_.remainder) return {};
    const auto expected = unmatched_.extract(key);
    if (!expected) return tell(row, "extra", {});
    if (expected.mapped() == hash_row(row)) return {};
    if (different_.size() == kMostDetailed) return tell(row, "different", {});
    different_[key] = hash_cells(row);
    return {};
  }

  Status finish() {
    if (unmatched_.empty() && different_.empty()) return {};
    return for_source_rows([&](std::uint64_t key, const PlainRow& row) -> Status {
      if (unmatched_.contains(key)) return tell(row, "missing", {});
      const auto theirs = different_.find(key);
      return theirs == different_.end() ? Status() : tell(row, "different", theirs->second);
    });
  }

 private:
  Status for_source_rows(const std::function<Status(std::uint64_t, const PlainRow&)>& visit) const {
    if (!view_) return {};
    std::string document;
    const auto take_row = [&](EntityId /*entity*/, Encoder::Cells cells) -> Status {
      document = '{';
      encoder_.write_columns(document, cells);
      document += '}';
      VARVE_ASSIGN(const PlainRow row, plain_row(binding_, document));
      const std::uint64_t key = hash_text(row.key);
      return key % share_.divisor == share_.remainder ? visit(key, row) : Status();
    };
    return table::rows_after(*view_, index::kLeastEntity, take_row, stop_);
  }

  Status tell(const PlainRow& row, const char* problem,
              std::span<const std::uint64_t> theirs) const {
    v1::SinkFinding finding;
    v1::SinkFinding::Row& told = *finding.mutable_row();
    told.set_table(binding_.table());
    told.set_key_json(row.key);
    told.set_problem(problem);
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      if (theirs[i] == hash_text(row.cells[i])) continue;
      told.add_columns(binding_.fields(static_cast<int>(i)).name());
    }
    return visit_(finding);
  }

  const Layout::Binding& binding_;
  const Encoder& encoder_;
  std::optional<table::TableView> view_;
  Share share_;
  const FindingVisitor& visit_;
  const Cancellation& stop_;
  absl::flat_hash_map<std::uint64_t, std::uint64_t> unmatched_;  // the source's, by key
  absl::flat_hash_map<std::uint64_t, std::vector<std::uint64_t>> different_;
};

std::unexpected<Error> still_backfilling() {
  return fail(Code::kBusy, "the destination does not have a whole snapshot yet", {},
              "see `varve sink list`, or `varve sink wait` first");
}

class Verifier {
 public:
  Verifier(const Sink& sink, const Unsealed& unsealed, const FindingVisitor& visit,
           const Cancellation& stop)
      : sink_(sink), unsealed_(unsealed), visit_(visit), stop_(stop) {}

  Status run(std::uint64_t rows_at_once) {
    VARVE_ASSIGN(const std::uint64_t most_rows, prepare());
    for (Share share{0, (most_rows / rows_at_once) + 1}; share.remainder < share.divisor;
         ++share.remainder) {
      VARVE_TRY(read_back(share));
    }
    v1::SinkFinding last;
    *last.mutable_summary() = summary_;
    return visit_(last);
  }

 private:
  // Returns about how many rows the largest table has.
  Result<std::uint64_t> prepare() {
    VARVE_ASSIGN(Layout stored, sink_.layout());
    layout_ = only_applied(std::move(stored));
    const auto& bindings = layout_.bindings();
    if (layout_.version() == 0 || layout_.backfill() != sink_.definition.backfill()) {
      return still_backfilling();
    }
    const auto is_delta = [](const Layout::Binding& one) { return one.selection().delta(); };
    if (!bindings.empty() && std::ranges::all_of(bindings, is_delta)) {
      return fail(Code::kUnsupported, "a delta sink holds changes, and no rows to compare");
    }
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, sink_.snapshot());
    // It fails if the columns are no longer what was sent.
    VARVE_TRY(plan_layout(sink_, {}, snapshot->db, layout_));
    source_ = std::make_unique<const Source>(layout_, snapshot->db.schema(), Source::Options());
    std::uint64_t most = 0;
    for (const Layout::Binding& binding : bindings) {
      const AttrId key = snapshot->db.schema().key_of(binding.table())->id;
      VARVE_ASSIGN(const std::uint64_t rows, snapshot->db.estimate(index::Range::attribute(key)));
      most = std::max(most, rows);
    }
    return most;
  }

  Result<Session> open(Checkpoint& checkpoint) const {
    Handshake handshake(sink_, Patience::of(sink_, stop_));
    VARVE_ASSIGN(const Traits traits, handshake.spec());
    if (!traits.own) {
      return fail(Code::kUnsupported, "only Varve's own connectors can read a destination back");
    }
    // Read first, so that the destination should have at least this.
    VARVE_ASSIGN(const Progress sent, sink_.progress());
    materialize::Request request = open_request(sink_, layout_, unsealed_.config_json, "{}");
    request.set_internal("read");
    materialize::Response::Opened opened;
    VARVE_ASSIGN(Session session, handshake.open(request, opened));
    VARVE_ASSIGN(const auto found, from_runtime_checkpoint(opened.runtime_checkpoint()));
    if (!found || !found->whole()) {
      if (!sent.acknowledged() || (found && !sent.checkpoint().whole())) return still_backfilling();
      return sink_.needs_backfill("the destination has lost what the sink wrote there");
    }
    checkpoint = *found;
    return session;
  }

  Status read_back(Share share) {
    Checkpoint at;
    VARVE_ASSIGN(Session session, open(at));
    VARVE_ASSIGN(const engine::SnapshotPtr snapshot, sink_.snapshot());
    VARVE_ASSIGN(const bool passed, snapshot->db.has_passed({TimelineId{at.timeline()}, at.t()}));
    if (!passed) return sink_.needs_backfill("the destination is on another timeline");
    summary_.set_t(at.t());
    const FindingVisitor count = [&](const v1::SinkFinding& finding) {
      summary_.set_differing(summary_.differing() + 1);
      return visit_(finding);
    };
    VARVE_ASSIGN(const materialize::Response* response, session.receive("loaded"));
    for (std::uint32_t i = 0; std::cmp_less(i, layout_.bindings_size()); ++i) {
      const Layout::Binding& binding = layout_.bindings(static_cast<int>(i));
      if (binding.selection().delta()) continue;
      Comparison comparison(binding, source_->encoder(i), source_->view(i, snapshot->db, at.t()),
                            share, count, stop_);
      VARVE_ASSIGN(const std::uint64_t rows, comparison.begin());
      summary_.set_rows(summary_.rows() + rows);
      while (response->has_loaded() && response->loaded().binding() == i) {
        VARVE_TRY(comparison.take(response->loaded().doc_json()));
        VARVE_ASSIGN(response, session.receive("loaded"));
      }
      VARVE_TRY(comparison.finish());
    }
    if (!response->has_flushed()) return out_of_turn(*response, "flushed");
    return {};
  }

  const Sink& sink_;
  const Unsealed& unsealed_;
  const FindingVisitor& visit_;
  const Cancellation& stop_;
  Layout layout_;
  std::unique_ptr<const Source> source_;
  v1::SinkFinding::Summary summary_;
};

}  // namespace

Status verify(const Sink& sink, const FindingVisitor& visit, const Cancellation& stop,
              std::uint64_t rows_at_once) {
  VARVE_ASSIGN(const Unsealed unsealed, unseal(sink.definition.settings(), sink.outside));
  const Status verified = Verifier(sink, unsealed, visit, stop).run(rows_at_once);
  return verified ? verified : std::unexpected(unsealed.redacted(verified.error()));
}

}  // namespace varve::sink
