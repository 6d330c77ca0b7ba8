#pragma once

#include <optional>

#include "service/service.h"
#include "wire/varve.pb.h"

// Between varve.v1's messages and the types of service/service.h, for both server and client.
namespace varve::net {

inline constexpr const char* kVarveService = "varve.v1.Varve";
inline constexpr std::size_t kMaxWritesPerRequest = 16'384;

void to_wire(const edn::Form& form, v1::Encoding encoding, v1::Form& out);
Result<edn::Form> from_wire(const v1::Form& form);

void to_wire(service::Source source, v1::Source& out);
service::Source from_wire(const v1::Source& source);

void to_wire(service::Moment moment, v1::Moment& out);
std::optional<service::Moment> from_wire(const v1::Moment& moment);

void to_wire(const service::View& view, v1::View& out);
service::View from_wire(const v1::View& view);

void to_wire(service::Write write, v1::Write& out);
Result<service::Write> write_from_wire(const v1::Write& write);

void to_wire(const Result<service::Commit>& outcome, v1::Outcome& out);
Result<service::Commit> from_wire(const v1::Outcome& outcome);

void to_wire(const service::Query& query, v1::QueryRequest& out);
service::Query from_wire(const v1::QueryRequest& request);

void to_wire(const query::Header& header, v1::Encoding encoding, v1::Header& out);
Result<query::Header> from_wire(const v1::Header& header);

void to_wire(const service::LogEntry& entry, v1::Encoding encoding, v1::LogEntry& out);
Result<service::LogEntry> from_wire(const v1::LogEntry& entry);

void to_wire(const service::Revision& revision, v1::Encoding encoding, v1::Revision& out);
Result<service::Revision> from_wire(const v1::Revision& revision);

void to_wire(const service::DatabaseStats& stats, v1::DatabaseStatsResponse& out);
service::DatabaseStats from_wire(const v1::DatabaseStatsResponse& stats);

void to_wire(const service::ServerStatus& status, v1::StatusResponse& out);
service::ServerStatus from_wire(const v1::StatusResponse& status);

// For an answer that breaks the protocol.
std::unexpected<Error> unexpected_answer();

}  // namespace varve::net
