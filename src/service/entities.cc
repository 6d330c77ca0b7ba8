#include "service/entities.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "db/resolve.h"
#include "edn/text.h"
#include "model/convert.h"
#include "service/sources.h"

namespace varve::service {
namespace {

using edn::Form;

Result<Datoms> every_change(const Db& db, EntityId entity, const Limits& limits) {
  Datoms changes;
  index::Cursor cursor = db.history().scan(index::Range::entity(entity));
  while (true) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    if (slice.empty()) return changes;
    changes.append(*slice.rows, slice.begin, slice.end);
    // A column's heap must also stay below 4 GiB.
    if (changes.memory() > std::min(limits.max_query_memory, 2 * kGiB)) {
      return fail(Code::kLimit, "the entity's history is too large to sort", {},
                  "query a history view for the attributes that you need, or raise "
                  "--max-query-memory");
    }
  }
}

bool replaces(const Schema& schema, const Datom& first, const Datom& second) {
  const Attribute* attribute = schema.attribute(first.a);
  return !first.added && second.added && first.t == second.t && first.a == second.a &&
         attribute != nullptr && !attribute->many;
}

}  // namespace

Result<EntityId> find_entity(const Db& db, const Form& form) {
  VARVE_ASSIGN(const std::optional<EntityId> entity, resolve_entity(db, form));
  if (entity) return *entity;
  return fail(Code::kNotFound, "no entity is named by " + edn::excerpt(form), edn::place_of(form));
}

std::string attribute_name(const Schema& schema, AttrId a) {
  return std::string(schema.ident(entity_of(a)));
}

Result<EntityId> find_former_entity(const Db& db, const Form& form) {
  auto present = find_entity(db, form);
  if (present || present.error().code != Code::kNotFound || !is_lookup_ref(form)) return present;
  VARVE_ASSIGN(const Attribute* attribute, resolve_attribute(db.schema(), form.items()[0]));
  VARVE_ASSIGN(const auto value, resolve_value(db, *attribute, form.items()[1]));
  if (!value) return present;
  T latest = 0;
  const auto holders = index::Range::holders(attribute->id, *value);
  VARVE_TRY(db.history().scan(holders).for_each([&](const Datom& datom) {
    if (datom.t < latest) return;
    latest = datom.t;
    present = datom.e;
  }));
  return present;
}

Result<Revision> describe_transaction(const Db& db, T t) {
  Revision revision{.t = t};
  std::map<AttrId, std::vector<Form>> stated;
  const auto own = index::Range::entity(tx_entity(t));
  VARVE_TRY(db.as_of(t).scan(own).for_each([&](const Datom& datom) {
    if (datom.a == builtin::kTxInstant) {
      revision.instant = datom.v.word();
    } else {
      stated[datom.a].push_back(to_form(datom.v));
    }
  }));
  std::vector<Form> entries;
  for (auto& [a, values] : stated) {
    const Attribute* attribute = db.schema().attribute(a);
    const bool many = values.size() > 1 || (attribute != nullptr && attribute->many);
    entries.push_back(Form::keyword(attribute_name(db.schema(), a)));
    entries.push_back(many ? Form::vector(std::move(values)) : std::move(values.front()));
  }
  revision.metadata = Form::map(std::move(entries));
  return revision;
}

Status visit_revisions(const Db& db, EntityId entity, const Limits& limits,
                       const Service::Visitor<Revision>& visit) {
  VARVE_ASSIGN(const Datoms changes, every_change(db, entity, limits));

  std::vector<std::size_t> order(changes.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t row) {
    return std::tuple(t_of(changes.stamp[row]), changes.a[row], is_added(changes.stamp[row]), row);
  });

  Revision revision;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Datom datom = changes[order[i]];
    if (i == 0 || datom.t != revision.t) {
      VARVE_ASSIGN(revision, describe_transaction(db, datom.t));
    }
    revision.attribute = attribute_name(db.schema(), datom.a);
    revision.before = datom.added ? Form() : to_form(datom.v);
    revision.after = datom.added ? to_form(datom.v) : Form();
    if (i + 1 < order.size() && replaces(db.schema(), datom, changes[order[i + 1]])) {
      revision.after = to_form(changes[order[++i]].v);
    }
    VARVE_TRY(visit(revision));
  }
  return {};
}

Status entity_history(const engine::Engine& engine, const std::string& name, const Source& entity,
                      const Service::Visitor<Revision>& visit) {
  const Limits& limits = engine.options().limits;
  SourceReader reader(limits);
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine.snapshot(name));
  const Db& db = snapshot->db;
  VARVE_ASSIGN(const Form form, reader.read(entity));
  VARVE_ASSIGN(const EntityId id, reader.located(find_former_entity(db, form)));
  return visit_revisions(db, id, limits, visit);
}

}  // namespace varve::service
