#include "net/grpc/varve_codec.h"

#include <algorithm>

#include "edn/composite.h"
#include "edn/text.h"
#include "model/row_codec.h"
#include "net/grpc/errors.h"

namespace varve::net {
namespace {

using edn::Form;

// A recursive pull nests deeper than the input that a server takes.
constexpr std::size_t kMaxAnswerNesting = 4096;

}  // namespace

void to_wire(const Form& form, v1::Encoding encoding, v1::Form& out) {
  if (encoding == v1::ENCODING_COMPOSITE) return out.set_composite(edn::encode(form));
  out.set_edn(edn::print(form));
}

Result<Form> from_wire(const v1::Form& form) {
  if (form.has_composite()) return edn::decode(form.composite(), kMaxAnswerNesting);
  return edn::read(form.edn(), {.max_nesting = kMaxAnswerNesting});
}

void to_wire(service::Source source, v1::Source& out) {
  (source.composite ? *out.mutable_composite() : *out.mutable_edn_bytes()) =
      std::move(source.bytes);
  out.set_origin(as_utf8(source.origin));
  out.set_line(source.start.line);
  out.set_column(source.start.column);
}

service::Source from_wire(const v1::Source& source) {
  const std::string& text = source.has_edn() ? source.edn() : source.edn_bytes();
  return {.bytes = source.has_composite() ? source.composite() : text,
          .composite = source.has_composite(),
          .origin = source.origin(),
          .start = {std::max(source.line(), 1U), std::max(source.column(), 1U)}};
}

void to_wire(service::Moment moment, v1::Moment& out) {
  if (moment.is_instant) return out.set_instant(moment.value);
  out.set_t(moment.value);
}

std::optional<service::Moment> from_wire(const v1::Moment& moment) {
  if (moment.has_instant()) return service::Moment{moment.instant(), true};
  if (moment.has_t()) return service::Moment{moment.t()};
  return std::nullopt;
}

void to_wire(const service::View& view, v1::View& out) {
  out.set_database(view.database);
  if (view.as_of) to_wire(*view.as_of, *out.mutable_as_of());
  if (view.since) to_wire(*view.since, *out.mutable_since());
  out.set_history(view.history);
}

service::View from_wire(const v1::View& view) {
  return {view.database(), from_wire(view.as_of()), from_wire(view.since()), view.history()};
}

void to_wire(service::Write write, v1::Write& out) {
  out.set_database(std::move(write.database));
  to_wire(std::move(write.forms), *out.mutable_forms());
  if (write.expected_basis) out.set_expected_basis(*write.expected_basis);
  out.set_key(std::move(write.key));
  out.set_needs_previous(write.needs_previous);
  if (write.rows) out.mutable_rows()->set_encoded(encode_rows(*write.rows));
}

Result<service::Write> write_from_wire(const v1::Write& write) {
  service::Write read{write.database(), from_wire(write.forms()), std::nullopt, write.key(),
                      write.needs_previous()};
  if (write.has_expected_basis()) read.expected_basis = write.expected_basis();
  if (write.has_rows()) {
    VARVE_ASSIGN(RowBatch rows, decode_rows(write.rows().encoded()));
    read.rows = std::make_shared<const RowBatch>(std::move(rows));
  }
  return read;
}

void to_wire(const Result<service::Commit>& outcome, v1::Outcome& out) {
  if (!outcome) return to_wire(outcome.error(), *out.mutable_error());
  v1::Commit& commit = *out.mutable_commit();
  commit.set_t(outcome->t);
  commit.set_instant(outcome->instant);
  for (const auto& [name, entity] : outcome->tempids) {
    v1::Commit::Tempid& tempid = *commit.add_tempids();
    tempid.set_name(name);
    tempid.set_entity(raw(entity));
  }
  commit.set_datoms(outcome->datoms);
  commit.set_repeated(outcome->repeated);
}

Result<service::Commit> from_wire(const v1::Outcome& outcome) {
  if (outcome.has_error()) return std::unexpected(from_wire(outcome.error()));
  if (!outcome.has_commit()) return unexpected_answer();
  const v1::Commit& commit = outcome.commit();
  tx::Tempids tempids;
  for (const auto& tempid : commit.tempids()) {
    tempids.emplace_back(tempid.name(), EntityId{tempid.entity()});
  }
  return service::Commit{commit.t(), commit.instant(), std::move(tempids), commit.datoms(),
                         commit.repeated()};
}

void to_wire(const service::Query& query, v1::QueryRequest& out) {
  for (const service::View& view : query.sources) to_wire(view, *out.add_sources());
  to_wire(query.query, *out.mutable_query());
  for (const service::Source& arg : query.args) to_wire(arg, *out.add_args());
  out.set_fuel(query.fuel);
}

service::Query from_wire(const v1::QueryRequest& request) {
  service::Query query{.query = from_wire(request.query()), .fuel = request.fuel()};
  for (const v1::View& view : request.sources()) query.sources.push_back(from_wire(view));
  for (const v1::Source& arg : request.args()) query.args.push_back(from_wire(arg));
  return query;
}

void to_wire(const query::Header& header, v1::Encoding encoding, v1::Header& out) {
  out.set_shape(static_cast<v1::Shape>(header.shape));
  for (const std::string& column : header.columns) out.add_columns(column);
  for (const Form& key : header.keys) to_wire(key, encoding, *out.add_keys());
}

Result<query::Header> from_wire(const v1::Header& header) {
  if (!v1::Shape_IsValid(header.shape()) ||
      (header.keys_size() != 0 && header.keys_size() != header.columns_size())) {
    return unexpected_answer();
  }
  query::Header read{static_cast<query::Shape>(header.shape()),
                     {header.columns().begin(), header.columns().end()}};
  for (const v1::Form& key : header.keys()) {
    VARVE_ASSIGN(read.keys.emplace_back(), from_wire(key));
  }
  return read;
}

void to_wire(const service::LogEntry& entry, v1::Encoding encoding, v1::LogEntry& out) {
  out.set_t(entry.t);
  out.set_instant(entry.instant);
  std::vector<Form> changes;
  changes.reserve(entry.changes.size());
  for (const service::Change& change : entry.changes) {
    changes.push_back(
        Form::vector({Form::integer(static_cast<std::int64_t>(change.entity)),
                      Form::keyword(change.attribute), change.value, Form::boolean(change.added)}));
  }
  to_wire(Form::vector(std::move(changes)), encoding, *out.mutable_changes());
}

Result<service::LogEntry> from_wire(const v1::LogEntry& entry) {
  VARVE_ASSIGN(const Form changes, from_wire(entry.changes()));
  service::LogEntry read{entry.t(), entry.instant()};
  for (const Form& change : changes.items()) {
    const std::span<const Form> parts = change.items();
    if (parts.size() != 4) return unexpected_answer();
    read.changes.push_back({static_cast<EntityId>(parts[0].as_long()), parts[1].text(), parts[2],
                            parts[3].as_boolean()});
  }
  return read;
}

void to_wire(const service::Revision& revision, v1::Encoding encoding, v1::Revision& out) {
  out.set_t(revision.t);
  out.set_instant(revision.instant);
  to_wire(revision.metadata, encoding, *out.mutable_metadata());
  out.set_attribute(revision.attribute);
  to_wire(revision.before, encoding, *out.mutable_before());
  to_wire(revision.after, encoding, *out.mutable_after());
}

Result<service::Revision> from_wire(const v1::Revision& revision) {
  service::Revision read{
      .t = revision.t(), .instant = revision.instant(), .attribute = revision.attribute()};
  VARVE_ASSIGN(read.metadata, from_wire(revision.metadata()));
  VARVE_ASSIGN(read.before, from_wire(revision.before()));
  VARVE_ASSIGN(read.after, from_wire(revision.after()));
  return read;
}

void to_wire(const service::DatabaseStats& stats, v1::DatabaseStatsResponse& out) {
  out.set_basis(stats.basis);
  out.set_index_basis(stats.index_basis);
  out.set_datoms(stats.datoms);
  out.set_entities(stats.entities);
  out.set_attributes(stats.attributes);
}

service::DatabaseStats from_wire(const v1::DatabaseStatsResponse& stats) {
  return {stats.basis(), stats.index_basis(), stats.datoms(), stats.entities(), stats.attributes()};
}

void to_wire(const service::ServerStatus& status, v1::StatusResponse& out) {
  out.set_role(status.role);
  out.set_version(status.version);
  out.set_epoch(status.epoch);
  out.set_databases(status.databases);
  out.set_transactions(status.transactions);
  out.set_refusals(status.refusals);
  out.set_queued_writes(status.queued_writes);
  out.set_cached_bytes(status.cached_bytes);
  out.set_trouble(as_utf8(status.trouble));
  out.set_leader(as_utf8(status.leader));
  out.set_lease_expiry(status.lease_expiry);
  out.set_leaving(status.leaving);
}

service::ServerStatus from_wire(const v1::StatusResponse& status) {
  return {status.role(),         status.version(),  status.epoch(),         status.databases(),
          status.transactions(), status.refusals(), status.queued_writes(), status.cached_bytes(),
          status.trouble(),      status.leader(),   status.lease_expiry(),  status.leaving()};
}

std::unexpected<Error> unexpected_answer() {
  return fail(Code::kUnsupported, "the server's answer does not follow the protocol", {},
              "use a client and a server of the same version");
}

}  // namespace varve::net
