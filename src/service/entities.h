#pragma once

#include <string>

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

// As resolve_entity, but naming no entity is Code::kNotFound.
Result<EntityId> find_entity(const Db& db, const edn::Form& form);

// "ns/name", from the present schema.
std::string attribute_name(const Schema& schema, AttrId a);

// The entity that `form` names now or, for a lookup ref, that last had the value.
Result<EntityId> find_former_entity(const Db& db, const edn::Form& form);

// A revision with only what its transaction determines.
Result<Revision> describe_transaction(const Db& db, T t);

// Oldest first.
Status visit_revisions(const Db& db, EntityId entity, const Limits& limits,
                       const Service::Visitor<Revision>& visit);

// As Service::history.
Status entity_history(const engine::Engine& engine, const std::string& name, const Source& entity,
                      const Service::Visitor<Revision>& visit);

}  // namespace varve::service
