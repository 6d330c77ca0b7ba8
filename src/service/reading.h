#pragma once

#include <optional>
#include <string>
#include <vector>

#include "service/host.h"

// Reads on any server, which say what they were as of.
namespace varve::service {

// How new a read must be.
struct Freshness {
  T least = 0;
  Millis patience = 0;  // for `least`
  bool sync = false;    // see service::sync
};

// A server that does not lead catches up before it says that there is no such database.
Result<engine::SnapshotPtr> fresh_snapshot(const Host& host, const std::string& name,
                                           const Freshness& freshness, const Cancellation& stop);

// Whether the host's reads may lack writes that have been answered.
bool may_lag(const Host& host);

struct Reading {
  engine::SnapshotPtr snapshot;
  View view;  // the one asked for, but as of `t`
  Db db;      // through the view
  T t = 0;
};

// A server that does not lead catches up before it takes an `as_of` to be in the future.
Result<Reading> open_reading(const Host& host, const View& view, const Freshness& freshness,
                             const Cancellation& stop);
// Another view of a snapshot.
Result<Reading> open_reading(engine::SnapshotPtr snapshot, View view);

// Nothing for transaction 0.
Result<std::optional<Millis>> instant_of(const Db& db, T t);

// The namespaces of the attributes and idents that a ref's targets have, from a sample. Sorted.
Result<std::vector<std::string>> sample_targets(const Db& db, const Attribute& ref);

}  // namespace varve::service
