#include "sink/handshake.h"

#include <fmt/core.h>

#include "base/logging.h"
#include "sink/layout.h"
#include "sink/selection.h"
#include "sink/specs.h"

namespace varve::sink {
namespace {

constexpr std::uint32_t kProtocol = 3032023;
constexpr int kMostApplies = 3;

}  // namespace

Result<const materialize::Response*> Handshake::ask(const materialize::Request& request,
                                                    std::string_view awaited,
                                                    bool (materialize::Response::*is_answer)()
                                                        const) {
  if (!reuses_session_) session_.reset();
  if (!session_) {
    VARVE_ASSIGN(session_, Session::start(sink_, patience_));
  }
  session_->send(request);
  VARVE_ASSIGN(const materialize::Response* response, session_->receive(awaited));
  if (!(response->*is_answer)()) return out_of_turn(*response, awaited);
  return response;
}

Result<Traits> Handshake::spec() {
  materialize::Request request;
  request.mutable_spec()->set_connector_type(flow::MaterializationSpec::IMAGE);
  request.mutable_spec()->set_config_json("{}");
  VARVE_ASSIGN(const auto* response, ask(request, "spec", &materialize::Response::has_spec));
  const materialize::Response::Spec& spec = response->spec();
  if (spec.protocol() != kProtocol) {
    return fail(Code::kUnsupported, fmt::format("the connector speaks protocol {}, and Varve {}",
                                                spec.protocol(), kProtocol));
  }
  Traits traits = traits_of(spec.config_schema_json(), spec.resource_config_schema_json());
  reuses_session_ = traits.own;
  return traits;
}

Status Handshake::validate(Layout& planned, const Layout& last, const std::string& config_json) {
  materialize::Request request = validate_request(sink_, planned, config_json);
  if (!last.bindings().empty()) {
    *request.mutable_validate()->mutable_last_materialization() =
        materialization_spec(sink_, last, config_json);
    request.mutable_validate()->set_last_version(std::to_string(last.version()));
  }
  VARVE_ASSIGN(const auto* response,
               ask(request, "validated", &materialize::Response::has_validated));
  return select_fields(sink_, response->validated(), planned);
}

Status Handshake::apply(Layout& next, const Layout& last, const Unsealed& unsealed,
                        Progress& progress) {
  // Connectors refuse a table that exists unless the last specification has it, so one that this
  // Apply creates must be on record even if its answer is lost.
  if (next.bindings_size() > last.bindings_size()) {
    Layout announced = last;
    for (int i = last.bindings_size(); i < next.bindings_size(); ++i) {
      *announced.add_bindings() = next.bindings(i);
    }
    VARVE_TRY(sink_.save(announced));
  }
  for (Layout::Binding& binding : *next.mutable_bindings()) binding.clear_unapplied();
  const bool changed = last.version() == 0 || next.SerializeAsString() != last.SerializeAsString();
  if (changed) next.set_version(last.version() + 1);

  materialize::Request request;
  materialize::Request::Apply& apply = *request.mutable_apply();
  *apply.mutable_materialization() = materialization_spec(sink_, next, unsealed.config_json);
  apply.set_version(std::to_string(next.version()));
  if (last.version() != 0) {
    *apply.mutable_last_materialization() =
        materialization_spec(sink_, only_applied(last), unsealed.config_json);
    apply.set_last_version(std::to_string(last.version()));
  }
  // A connector that changes its state has only prepared, and does the work when asked again.
  for (int round = 0; round < kMostApplies; ++round) {
    apply.set_state_json(progress.connector_state());
    // No fence guards an Apply.
    VARVE_TRY(sink_.confirm_lead());
    VARVE_ASSIGN(const auto* response,
                 ask(request, "applied", &materialize::Response::has_applied));
    const materialize::Response::Applied& applied = response->applied();
    if (!applied.action_description().empty()) {
      const std::string action = unsealed.redacted({.cause = applied.action_description()}).cause;
      report(Severity::kInfo, fmt::format("sink {} of {}: {}", sink_.name, sink_.database, action));
    }
    VARVE_TRY(update_state(*progress.mutable_connector_state(), applied.state().updated_json(),
                           applied.state().merge_patch()));
    if (progress.connector_state() == apply.state_json()) {
      return changed ? sink_.save(next) : Status();
    }
    VARVE_TRY(sink_.save(progress));
  }
  return fail(Code::kUnavailable,
              fmt::format("the connector changed its state in {} Applies in a row", kMostApplies));
}

Result<Session> Handshake::open(const materialize::Request& request,
                                materialize::Response::Opened& opened) {
  VARVE_ASSIGN(const auto* response, ask(request, "opened", &materialize::Response::has_opened));
  opened = response->opened();
  return *std::exchange(session_, std::nullopt);
}

Status check_new_sink(Sink& sink, const Cancellation& stop) {
  v1::SinkSettings& settings = *sink.definition.mutable_settings();
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, sink.snapshot());
  VARVE_TRY(resolve_columns(settings, snapshot->db.schema()));
  Handshake handshake(sink, Patience::of(sink, stop));
  VARVE_ASSIGN(const Traits traits, handshake.spec());
  VARVE_TRY(seal(settings, traits));
  VARVE_ASSIGN(const Unsealed unsealed, unseal(settings, sink.outside));
  VARVE_ASSIGN(Layout layout, plan_layout(sink, traits, snapshot->db, Layout()));
  const Status valid = handshake.validate(layout, Layout(), unsealed.config_json);
  // Only a sink that exists can be given a backfill.
  if (valid || valid.error().remedy == sink.needs_backfill({}).error().remedy) return {};
  return std::unexpected(unsealed.redacted(valid.error()));
}

}  // namespace varve::sink
