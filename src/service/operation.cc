#include "service/operation.h"

namespace varve::service {

// Without a default, so that an operation that is left out does not compile.
Requirement requirement_of(Operation operation) {
  using auth::Right;
  const auto database_admin = [](std::string_view action) {
    return Requirement{Scope::kDatabase, Right::kAdmin, action};
  };
  const auto server_admin = [](std::string_view action) {
    return Requirement{Scope::kEveryDatabase, Right::kAdmin, action};
  };
  // clang-format off
  switch (operation) {
    using enum Operation;
    case kPublic:            return {Scope::kNothing, Right::kNone};
    case kLook:              return {Scope::kAnyToken, Right::kNone};
    case kMonitor:           return {Scope::kEveryDatabase, Right::kRead};
    case kRead:              return {Scope::kDatabase, Right::kRead};
    case kWrite:             return {Scope::kDatabase, Right::kWrite};

    case kCreateDatabase:    return database_admin("db.create");
    case kDeleteDatabase:    return database_admin("db.delete");
    // A copy has the hidden datoms too, which readers never see.
    case kForkDatabase:      return database_admin("db.fork");
    case kBackUp:            return database_admin("db.backup");
    case kRestore:           return database_admin("db.restore");
    case kIndexNow:          return database_admin("db.index");
    case kSetIndexPolicy:    return database_admin("db.index-policy");
    case kCollectGarbage:    return server_admin("db.gc");

    // Its secrets, programs, addresses and paths reach into the server's machine.
    case kAddSink:           return server_admin("sink.add");
    case kPauseSink:         return database_admin("sink.pause");
    case kResumeSink:        return database_admin("sink.resume");
    case kBackfillSink:      return database_admin("sink.backfill");
    case kRemoveSink:        return database_admin("sink.remove");
    case kVerifySink:        return database_admin("sink.verify");

    case kEnableSync:        return database_admin("sync.enable");
    case kDisableSync:       return database_admin("sync.disable");
    case kRevokeDevice:      return database_admin("sync.revoke");
    case kListDevices:       return database_admin({});

    case kAddDuplication:    return database_admin("dup.add");
    case kModifyDuplication: return database_admin("dup.modify");
    case kPromoteDatabase:   return database_admin("dup.promote");
    case kFeedFollower:      return database_admin("dup.feed");
    case kRetireDatabase:    return database_admin("dup.retire");

    case kFailOver:          return server_admin("cluster.failover");
    case kRebuildNode:       return server_admin("cluster.rebuild-node");
    case kCreateToken:       return server_admin("token.create");
    case kRevokeToken:       return server_admin("token.revoke");
    case kListTokens:        return server_admin({});
    case kActAsServer:       break;
  }
  // clang-format on
  return {Scope::kServerKey};
}

}  // namespace varve::service
