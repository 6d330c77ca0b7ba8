#include "sink/transactor.h"

#include <algorithm>

#include "sink/config.h"
#include "sink/documents.h"
#include "sink/specs.h"

namespace varve::sink {
namespace {

template <typename Signal>
void fill_signal(Signal& signal, std::uint32_t binding, Millis began) {
  signal.set_binding(binding);
  signal.mutable_timestamp()->set_seconds(began / 1000);
  signal.mutable_timestamp()->set_nanos(static_cast<std::int32_t>(began % 1000 * 1'000'000));
}

}  // namespace

Transactor::Transactor(const Sink& sink, Layout layout, Progress progress, Session session,
                       Options options)
    : sink_(sink),
      layout_(std::move(layout)),
      progress_(std::move(progress)),
      session_(std::move(session)),
      options_(options) {}

Status Transactor::commit(const Checkpoint& from, Batch& batch) {
  VARVE_TRY(load(batch));
  VARVE_TRY(flush(from, batch));
  VARVE_TRY(store(batch));
  VARVE_TRY(start_commit(batch.end));
  VARVE_TRY(acknowledge());
  if (progress_.acknowledged()) return {};
  progress_.set_acknowledged(true);
  return sink_.save(progress_);
}

bool Transactor::is_delta(int binding) const {
  return layout_.bindings(binding).selection().delta();
}

bool Transactor::loads(int binding) const { return options_.loads && !is_delta(binding); }

Status Transactor::load(Batch& batch) {
  materialize::Request request;
  materialize::Request::Load& load = *request.mutable_load();
  for (int binding = 0; binding < layout_.bindings_size(); ++binding) {
    if (!loads(binding)) continue;
    load.set_binding(static_cast<std::uint32_t>(binding));
    for (Batch::Row& row : batch.rows[load.binding()]) {
      row.existed = false;
      load.mutable_key_packed()->assign(batch.key(row));
      session_.send(request);
      while (true) {
        VARVE_ASSIGN(const Response* response, session_.drain());
        if (response == nullptr) break;
        VARVE_TRY(take_loaded(batch, *response));
      }
    }
  }
  return {};
}

Status Transactor::take_loaded(Batch& batch, const Response& response) const {
  const std::uint32_t binding = response.loaded().binding();
  if (!response.has_loaded() || binding >= batch.rows.size() || !loads(static_cast<int>(binding))) {
    return out_of_turn(response, "flushed");
  }
  const Layout::Binding& bound = layout_.bindings(static_cast<int>(binding));
  VARVE_ASSIGN(const std::string key, packed_key(bound, response.loaded().doc_json()));
  std::vector<Batch::Row>& rows = batch.rows[binding];
  const auto row = std::ranges::lower_bound(rows, std::string_view(key), {},
                                            [&](const Batch::Row& r) { return batch.key(r); });
  if (row == rows.end() || batch.key(*row) != key) {
    return fail(Code::kUnavailable, "the connector loaded a document that was not asked for",
                "table " + bound.table());
  }
  row->existed = true;
  return {};
}

Status Transactor::flush(const Checkpoint& from, Batch& batch) {
  materialize::Request request;
  materialize::Request::Flush& flush = *request.mutable_flush();
  flush.set_state_patches_json(patches_);
  for (std::uint32_t binding = from.begun(); binding < batch.end.begun(); ++binding) {
    fill_signal(*flush.add_backfill_begins(), binding, from.began());
  }
  for (std::uint32_t binding = from.completed(); binding < batch.end.completed(); ++binding) {
    fill_signal(*flush.add_backfill_completes(), binding, from.began());
  }
  session_.send(request);
  while (true) {
    VARVE_ASSIGN(const Response* response, session_.receive("flushed"));
    if (response->has_flushed()) {
      VARVE_TRY(take_state(response->flushed().state()));
      break;
    }
    VARVE_TRY(take_loaded(batch, *response));
  }
  // Stores may take effect as they arrive. If the next session sent other transactions' changes, it
  // would miss a row that these create and a later one deletes. Saving also proves that no other
  // server has taken over, where the destination has no fence.
  if (!options_.keeps_checkpoint) *progress_.mutable_attempted() = batch.end;
  return patches_.empty() && options_.keeps_checkpoint ? Status() : sink_.save(progress_);
}

Status Transactor::store(const Batch& batch) {
  for (int binding = 0; binding < layout_.bindings_size(); ++binding) {
    const std::vector<Batch::Row>& rows = batch.rows[static_cast<std::size_t>(binding)];
    // PostgreSQL has no room for the key 1.5 until 1.50 is gone.
    const bool deletions_first = options_.any_order && !is_delta(binding);
    for (const bool early : {true, false}) {
      for (const Batch::Row& row : rows) {
        if (early == (deletions_first && row.deleted)) VARVE_TRY(store_row(batch, binding, row));
      }
    }
  }
  return {};
}

Status Transactor::store_row(const Batch& batch, int binding, const Batch::Row& row) {
  const bool delta = is_delta(binding);
  // Some connectors would insert it.
  if (!delta && row.deleted && !row.existed) return {};
  materialize::Request::Store& store = *store_request_.mutable_store();
  store.set_binding(static_cast<std::uint32_t>(binding));
  store.mutable_key_packed()->assign(batch.key(row));
  store.mutable_values_packed()->assign(batch.values(row));
  store.mutable_doc_json()->assign(batch.document(row));
  store.set_exists(row.existed && !delta);
  store.set_delete_(row.deleted);
  session_.send(store_request_);
  VARVE_ASSIGN(const Response* response, session_.drain());
  if (response != nullptr) return out_of_turn(*response, "nothing");
  return {};
}

Status Transactor::start_commit(const Checkpoint& end) {
  materialize::Request request;
  *request.mutable_start_commit()->mutable_runtime_checkpoint() = to_runtime_checkpoint(end);
  request.mutable_start_commit()->set_state_patches_json(patches_);
  session_.send(request);
  VARVE_ASSIGN(const Response* response, session_.receive("started_commit"));
  if (!response->has_started_commit()) return out_of_turn(*response, "started_commit");
  VARVE_TRY(take_state(response->started_commit().state()));
  *progress_.mutable_checkpoint() = end;
  progress_.clear_attempted();
  return sink_.save(progress_);
}

Status Transactor::acknowledge() {
  materialize::Request request;
  request.mutable_acknowledge()->set_state_patches_json(patches_);
  session_.send(request);
  VARVE_ASSIGN(const Response* response,
               session_.receive("acknowledged", options_.commit_patience));
  if (!response->has_acknowledged()) return out_of_turn(*response, "acknowledged");
  VARVE_TRY(take_state(response->acknowledged().state()));
  return patches_.empty() ? Status() : sink_.save(progress_);
}

Status Transactor::check_idle() {
  VARVE_ASSIGN(const Response* response, session_.poll());
  if (response != nullptr) return out_of_turn(*response, "nothing");
  return {};
}

Status Transactor::take_state(const flow::ConnectorState& state) {
  VARVE_ASSIGN(patches_, update_state(*progress_.mutable_connector_state(), state.updated_json(),
                                      state.merge_patch()));
  return {};
}

}  // namespace varve::sink
