#include "sink/specs.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/escape.h"
#include "edn/syntax.h"
#include "sink/fields.h"
#include "sink/layout.h"
#include "table/types.h"

namespace varve::sink {
namespace {

constexpr const char* kCheckpointKey = "varve";
constexpr const char* kUuidPointer = "/_meta/uuid";
constexpr auto kConnectorType = flow::MaterializationSpec::IMAGE;

std::string materialization_name(const Sink& sink) {
  return fmt::format("varve/{}/{}", sink.database, sink.name);
}

std::string state_key(const Layout::Selection& selection, std::uint32_t backfill) {
  std::string key;
  for (const std::string& part : selection.resource_path()) {
    key += (key.empty() ? "" : "%2F") + percent_encode(part, "-_+.=");
  }
  return backfill == 0 ? key : fmt::format("{}.v{}", key, backfill);
}

// Connectors check these and never use them.
void fill_journal(protocol::JournalSpec& journal, const std::string& name) {
  journal.set_name(name);
  journal.set_replication(1);
  journal.mutable_fragment()->set_length(1024);
  journal.mutable_fragment()->set_compression_codec(protocol::NONE);
  journal.mutable_fragment()->mutable_refresh_interval()->set_seconds(60);
}

flow::Inference& add_projection(flow::CollectionSpec& collection, std::string_view field,
                                const std::string& pointer, std::string_view type) {
  flow::Projection& projection = *collection.add_projections();
  projection.set_field(std::string(field));
  projection.set_ptr(pointer);
  projection.set_is_primary_key(std::ranges::count(collection.key(), pointer) != 0);
  flow::Inference& inference = *projection.mutable_inference();
  inference.add_types(std::string(type));
  inference.set_exists(flow::Inference::MUST);
  if (type == "string") inference.mutable_string();
  if (type == "array") inference.mutable_array();
  return inference;
}

void add_meta_projections(flow::CollectionSpec& collection) {
  add_projection(collection, kDocumentField, "", "object");
  add_projection(collection, kOperationField, "/_meta/op", "string");
  add_projection(collection, kTransactionField, "/_meta/t", "integer");
  add_projection(collection, kTruncatedField, "/_meta/flow_truncated", "boolean");
  auto& time =
      *add_projection(collection, kPublishedField, kUuidPointer, "string").mutable_string();
  time.set_format("date-time");
  time.set_content_encoding("uuid");
}

std::string pointer_to(const std::string& field) {
  return "/" + absl::StrReplaceAll(field, {{"~", "~0"}, {"/", "~1"}});
}

// Returns its JSON Schema.
std::string add_column(flow::CollectionSpec& collection, const table::TableColumn& column,
                       bool is_key) {
  const table::TypeNames& names = table::type_names(column);
  flow::Inference& inference =
      add_projection(collection, column.name, pointer_to(column.name), json_type(column));
  if (!is_key) inference.set_exists(flow::Inference::MAY);
  std::string schema =
      fmt::format(R"({{"type":"{}","x-sql-type":"{}")", json_type(column), names.postgres);
  if (!names.json_format.empty()) {
    inference.mutable_string()->set_format(std::string(names.json_format));
    schema += fmt::format(R"(,"format":"{}")", names.json_format);
  }
  if (column.type == ValueType::kBytes && !column.many) {
    inference.mutable_string()->set_content_encoding("base64");
    schema += R"(,"contentEncoding":"base64")";
  }
  return schema + '}';
}

void fill_field_configs(google::protobuf::Map<std::string, std::string>& configs,
                        const Layout::Binding& binding) {
  for (const Layout::Field& field : binding.fields()) {
    if (!field.config_json().empty()) configs[field.name()] = field.config_json();
  }
}

void fill_binding(flow::MaterializationSpec::Binding& out, const Sink& sink,
                  const Layout::Binding& binding, std::uint32_t backfill) {
  const Layout::Selection& selection = binding.selection();
  out.set_resource_config_json(binding.resource_json());
  *out.mutable_resource_path() = selection.resource_path();
  *out.mutable_collection() = collection_spec(sink, binding);
  out.set_delta_updates(selection.delta());
  out.set_backfill(backfill);
  out.set_state_key(state_key(selection, backfill));
  out.set_journal_read_suffix(
      fmt::format("materialize/{}/{}", materialization_name(sink), out.state_key()));
  out.mutable_ser_policy()->set_str_truncate_after(selection.longest_string());
  out.mutable_ser_policy()->set_nested_obj_truncate_after(selection.longest_object());
  out.mutable_ser_policy()->set_array_truncate_after(selection.longest_array());
  flow::FieldSelection& fields = *out.mutable_field_selection();
  *fields.mutable_keys() = binding.keys();
  *fields.mutable_values() = selection.values();
  if (selection.document()) fields.set_document(std::string(kDocumentField));
  fill_field_configs(*fields.mutable_field_config_json_map(), binding);
}

}  // namespace

flow::CollectionSpec collection_spec(const Sink& sink, const Layout::Binding& binding) {
  constexpr std::size_t kLongestTable = 256;
  flow::CollectionSpec collection;
  collection.set_name(
      fmt::format("varve/{}/{}", sink.database,
                  percent_encode(binding.table(), "-_", '+').substr(0, kLongestTable)));
  collection.set_uuid_ptr(kUuidPointer);
  fill_journal(*collection.mutable_partition_template(), collection.name());
  std::string schema = R"({"type":"object","required":[)";
  for (const std::string& key : binding.keys()) {
    collection.add_key(pointer_to(key));
    edn::append_quoted(schema, key);
    schema += ',';
  }
  schema += R"("_meta"],"properties":{)";
  for (const Layout::Field& field : binding.fields()) {
    const bool is_key = std::ranges::count(binding.keys(), field.name()) != 0;
    edn::append_quoted(schema, field.name());
    schema += ':' + add_column(collection, column_of(field), is_key) + ',';
  }
  collection.set_write_schema_json(schema + R"("_meta":{"type":"object"}}})");
  add_meta_projections(collection);
  auto& projections = *collection.mutable_projections();
  std::sort(projections.pointer_begin(), projections.pointer_end(),
            [](const auto* a, const auto* b) { return a->field() < b->field(); });
  return collection;
}

flow::MaterializationSpec materialization_spec(const Sink& sink, const Layout& layout,
                                               const std::string& config_json) {
  flow::MaterializationSpec spec;
  spec.set_name(materialization_name(sink));
  spec.set_connector_type(kConnectorType);
  spec.set_config_json(config_json);
  spec.mutable_shard_template()->set_id("materialize/" + spec.name());
  spec.mutable_shard_template()->mutable_max_txn_duration()->set_seconds(60);
  fill_journal(*spec.mutable_recovery_log_template(), "recovery/" + spec.name());
  for (const Layout::Binding& binding : layout.bindings()) {
    fill_binding(*spec.add_bindings(), sink, binding, layout.backfill());
  }
  return spec;
}

materialize::Request validate_request(const Sink& sink, const Layout& layout,
                                      const std::string& config_json) {
  materialize::Request request;
  materialize::Request::Validate& validate = *request.mutable_validate();
  validate.set_name(materialization_name(sink));
  validate.set_connector_type(kConnectorType);
  validate.set_config_json(config_json);
  for (const auto& [pointer, reference] : sink.definition.settings().secrets()) {
    (*validate.mutable_secrets())[reference] = pointer;
  }
  for (const Layout::Binding& binding : layout.bindings()) {
    auto& out = *validate.add_bindings();
    out.set_resource_config_json(binding.resource_json());
    *out.mutable_collection() = collection_spec(sink, binding);
    out.set_backfill(layout.backfill());
    *out.mutable_group_by() = binding.keys();
    fill_field_configs(*out.mutable_field_config_json_map(), binding);
  }
  return request;
}

materialize::Request open_request(const Sink& sink, const Layout& layout,
                                  const std::string& config_json, const std::string& state_json) {
  materialize::Request request;
  materialize::Request::Open& open = *request.mutable_open();
  *open.mutable_materialization() = materialization_spec(sink, layout, config_json);
  open.set_version(std::to_string(layout.version()));
  open.mutable_range()->set_key_end(UINT32_MAX);
  open.mutable_range()->set_r_clock_end(UINT32_MAX);
  open.set_state_json(state_json);
  open.set_sealed_config_json(sink.definition.settings().config_json());
  return request;
}

// Connectors drop fields that they do not know, so ours ride in one that holds bytes.
consumer::Checkpoint to_runtime_checkpoint(const Checkpoint& checkpoint) {
  consumer::Checkpoint stored;
  (*stored.mutable_sources())[kCheckpointKey].set_read_through(
      static_cast<std::int64_t>(checkpoint.t()));
  (*stored.mutable_ack_intents())[kCheckpointKey] = checkpoint.SerializeAsString();
  return stored;
}

Result<std::optional<Checkpoint>> from_runtime_checkpoint(const consumer::Checkpoint& stored) {
  if (stored.sources().empty() && stored.ack_intents().empty()) return std::nullopt;
  const auto ours = stored.ack_intents().find(kCheckpointKey);
  Checkpoint checkpoint;
  if (ours == stored.ack_intents().end() || !checkpoint.ParseFromString(ours->second)) {
    return Checkpoint();
  }
  VARVE_TRY(check_format(checkpoint.format()));
  return checkpoint;
}

}  // namespace varve::sink
