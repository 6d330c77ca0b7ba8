#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include <algorithm>

#include "model/tuple.h"
#include "tx/stages.h"

namespace varve::tx {
namespace {

// A tempid's assertion of an identity value: one operation, or one for each member of a composite.
struct Claim {
  const Attribute* attribute = nullptr;
  absl::InlinedVector<const Operation*, 2> parts;
};

struct Identity {
  AttrId a{};
  Value v;

  friend bool operator==(const Identity& x, const Identity& y) { return x.a == y.a && x.v == y.v; }
};

struct IdentityHash {
  std::size_t operator()(const Identity& key) const { return hash_value(key.v) + raw(key.a); }
};

// Tempids that are known to be one entity form a tree, whose root holds the other fields.
struct Node {
  std::size_t parent = 0;
  std::optional<EntityId> entity;
  std::vector<std::size_t> waiting;  // claims whose value mentions it
  bool is_attribute = false;
};

// An identity value may mention a tempid, so learning about one tempid can settle others. Such a
// claim waits on the tempid and is tried again. The shorter list moves, so chains cost n log n.
class Resolver {
 public:
  explicit Resolver(Draft& draft) : draft_(draft), nodes_(draft.resolved.size()) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) nodes_[i].parent = i;
  }

  Status upsert();
  Status substitute();

 private:
  void collect_claims();
  void collect_composite_claims(const Attribute& composite);
  Status settle(const Claim& claim);
  Status bind(Node& node, EntityId e, const Claim& claim, ValueView v);
  Status unite(Node& x, Node& y, const Claim& claim, ValueView v);
  void wake(Node& node);
  void allocate();
  Status replace(EntityId& e, const Operation& operation);

  Node& root(EntityId tempid) {
    std::size_t i = index_of(tempid);
    while (nodes_[i].parent != i) i = nodes_[i].parent = nodes_[nodes_[i].parent].parent;
    return nodes_[i];
  }

  Draft& draft_;
  std::vector<Node> nodes_;
  std::vector<Claim> claims_;
  std::vector<std::size_t> woken_;
  absl::flat_hash_map<Identity, EntityId, IdentityHash> first_claimant_;
};

bool asserts_on_tempid(const Operation& operation) {
  return operation.action == Action::kAdd && is_tempid(operation.e);
}

void Resolver::collect_claims() {
  for (const Operation& operation : draft_.operations.list) {
    if (!asserts_on_tempid(operation)) continue;
    const Attribute& attribute = draft_.attribute(operation.a);
    if (attribute.unique == Uniqueness::kIdentity) claims_.push_back({&attribute, {&operation}});
  }
  for (const Attribute* composite : composites_of(draft_.db.schema())) {
    if (composite->unique == Uniqueness::kIdentity && !composite->retired) {
      collect_composite_claims(*composite);
    }
  }
}

// A tempid that states every member claims the composite.
void Resolver::collect_composite_claims(const Attribute& composite) {
  const std::vector<AttrId>& members = composite.tuple_attrs;
  absl::flat_hash_map<EntityId, Claim> partial;
  for (const Operation& operation : draft_.operations.list) {
    const auto member = std::ranges::find(members, operation.a);
    if (member == members.end() || !asserts_on_tempid(operation)) continue;
    Claim& claim = partial[operation.e];
    claim.attribute = &composite;
    claim.parts.resize(members.size());
    claim.parts[static_cast<std::size_t>(member - members.begin())] = &operation;
    if (std::ranges::count(claim.parts, nullptr) == 0) claims_.push_back(claim);
  }
}

Status Resolver::upsert() {
  collect_claims();
  for (std::size_t claim = 0; claim < claims_.size(); ++claim) {
    for (const Operation* part : claims_[claim].parts) {
      if (is_tempid(part->v)) root(part->v.view().as_ref()).waiting.push_back(claim);
    }
    VARVE_TRY(settle(claims_[claim]));
  }
  while (!woken_.empty()) {
    const std::size_t claim = woken_.back();
    woken_.pop_back();
    VARVE_TRY(settle(claims_[claim]));
  }
  return {};
}

Status Resolver::settle(const Claim& claim) {
  absl::InlinedVector<ValueView, 8> items;
  bool waits = false;
  for (const Operation* part : claim.parts) {
    items.push_back(part->v);
    if (!is_tempid(part->v)) continue;
    const Node& target = root(part->v.view().as_ref());
    items.back() = ValueView::ref(target.entity.value_or(tempid_at(target.parent)));
    waits = waits || !target.entity;
  }
  Identity identity{claim.attribute->id,
                    items.size() == 1 ? Value(items.front()) : make_tuple_value(items)};
  const EntityId claimant = claim.parts.front()->e;
  if (!waits) {
    VARVE_ASSIGN(const auto holder, draft_.db.holder(identity.a, identity.v));
    if (holder) return bind(root(claimant), *holder, claim, identity.v);
  }
  if (nodes_.size() == 1) return {};
  const auto first = first_claimant_.try_emplace(std::move(identity), claimant).first;
  return unite(root(first->second), root(claimant), claim, first->first.v);
}

Status Resolver::bind(Node& node, EntityId e, const Claim& claim, ValueView v) {
  if (node.entity && *node.entity != e) {
    return draft_.refuse(*claim.parts.front(), Code::kConflict,
                         fmt::format("upsert conflict: :{} {} identifies {}, but another identity "
                                     "given with it identifies {}",
                                     claim.attribute->ident, draft_.show(v), draft_.name(e),
                                     draft_.name(*node.entity)),
                         "state the two entities apart");
  }
  node.entity = e;
  wake(node);
  return {};
}

Status Resolver::unite(Node& x, Node& y, const Claim& claim, ValueView v) {
  if (&x == &y) return {};
  if (x.entity) VARVE_TRY(bind(y, *x.entity, claim, v));
  if (y.entity) VARVE_TRY(bind(x, *y.entity, claim, v));
  Node& kept = x.waiting.size() >= y.waiting.size() ? x : y;
  Node& joined = &kept == &x ? y : x;
  joined.parent = kept.parent;
  kept.waiting.insert(kept.waiting.end(), joined.waiting.begin(), joined.waiting.end());
  wake(joined);
  return {};
}

void Resolver::wake(Node& node) {
  woken_.insert(woken_.end(), node.waiting.begin(), node.waiting.end());
  node.waiting.clear();
}

// New ids are given in the order that their tempids first stand as an assertion's entity.
void Resolver::allocate() {
  for (const Operation& operation : draft_.operations.list) {
    if (asserts_on_tempid(operation) && operation.a == builtin::kValueType) {
      root(operation.e).is_attribute = true;
    }
  }
  std::uint64_t next_attribute = draft_.db.schema().next_id();
  for (const Operation& operation : draft_.operations.list) {
    if (!asserts_on_tempid(operation)) continue;
    Node& node = root(operation.e);
    if (!node.entity) {
      node.entity = node.is_attribute ? entity_id(Partition::kSchema, next_attribute++)
                                      : entity_id(Partition::kUser, draft_.next_entity++);
    }
    draft_.resolved[index_of(operation.e)] = *node.entity;
  }
}

Status Resolver::replace(EntityId& e, const Operation& operation) {
  if (!is_tempid(e)) return {};
  e = draft_.resolved[index_of(e)];
  if (!is_tempid(e)) return {};
  const std::string use =
      e == operation.e ? "in a retraction"
                       : fmt::format("as a value of :{}", draft_.attribute(operation.a).ident);
  return draft_.refuse(
      operation, Code::kInvalid,
      fmt::format("{} is used {}, but has no facts of its own", draft_.name(e), use),
      "assert something about it, or name an existing entity");
}

Status Resolver::substitute() {
  allocate();
  for (Operation& operation : draft_.operations.list) {
    VARVE_TRY(replace(operation.e, operation));
    if (!is_tempid(operation.v)) continue;
    EntityId target = operation.v.view().as_ref();
    VARVE_TRY(replace(target, operation));
    operation.v = Value(ValueView::ref(target));
  }
  return {};
}

}  // namespace

Status resolve_tempids(Draft& draft) {
  draft.resolved.resize(draft.operations.tempids.size());
  for (std::size_t i = 0; i < draft.resolved.size(); ++i) draft.resolved[i] = tempid_at(i);
  Resolver resolver(draft);
  VARVE_TRY(resolver.upsert());
  return resolver.substitute();
}

}  // namespace varve::tx
