#pragma once

#include <cstdint>
#include <string_view>

#include "auth/rights.h"

namespace varve::service {

// What a request asks for, as far as rights go. Every RPC and route names one.
enum class Operation : std::uint8_t {
  kPublic,   // it reveals nothing, or has credentials of its own
  kLook,     // any token; the answer leaves out the databases that it may not read
  kMonitor,  // read on every database
  kRead,
  kWrite,
  kCreateDatabase,
  kDeleteDatabase,
  kForkDatabase,
  kBackUp,
  kRestore,
  kIndexNow,
  kSetIndexPolicy,
  kCollectGarbage,
  kAddSink,
  kPauseSink,
  kResumeSink,
  kBackfillSink,
  kRemoveSink,
  kVerifySink,
  kEnableSync,
  kDisableSync,
  kRevokeDevice,
  kListDevices,
  kAddDuplication,
  kModifyDuplication,
  kPromoteDatabase,
  kFeedFollower,
  kRetireDatabase,
  kFailOver,
  kRebuildNode,
  kCreateToken,
  kRevokeToken,
  kListTokens,
  kActAsServer,  // what a cluster's servers ask of each other
};

// On what a right is needed.
enum class Scope : std::uint8_t {
  kNothing,        // not even a token is
  kAnyToken,       // its rights do not matter
  kDatabase,       // the one that the request names
  kEveryDatabase,  // `*`
  kServerKey,      // no token will do
};

struct Requirement {
  Scope scope = Scope::kServerKey;
  auth::Right right = auth::Right::kAdmin;
  std::string_view action;  // in the audit log; empty if the operation is not logged
};

Requirement requirement_of(Operation operation);

}  // namespace varve::service
