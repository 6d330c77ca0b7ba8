#pragma once

#include <string>

#include "engine/engine.h"
#include "service/service.h"

namespace varve::service {

// As resolve_entity, but naming no entity is Code::kNotFound.
Result<EntityId> find_entity(const Db& db, const edn::Form& form);

// "ns/name", from the present schema.
std::string attribute_name(const Schema& schema, AttrId a);

// As Service::history.
Status entity_history(const engine::Engine& engine, const std::string& name, const Source& entity,
                      const Service::Visitor<Revision>& visit);

}  // namespace varve::service
