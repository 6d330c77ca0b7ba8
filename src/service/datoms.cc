#include "service/datoms.h"

#include <algorithm>
#include <array>

#include "db/resolve.h"
#include "edn/text.h"
#include "service/entities.h"
#include "service/follow.h"
#include "service/sources.h"
#include "service/views.h"

namespace varve::service {
namespace {

using index::Order;

// Each name spells the order of its index's parts.
constexpr std::array<std::string_view, 4> kIndexNames = {"eavt", "aevt", "avet", "vaet"};

Result<Order> order_named(const std::string& name) {
  const auto* const found = std::ranges::find(kIndexNames, name);
  if (found != kIndexNames.end()) return static_cast<Order>(found - kIndexNames.begin());
  return fail(Code::kInvalid, "there is no index " + edn::excerpt(edn::Form::string(name)), {},
              "use eavt, aevt, avet or vaet");
}

struct Prefix {
  std::optional<EntityId> e;
  const Attribute* a = nullptr;
  std::optional<Value> v;
};

// Only VAET has its value before its attribute, and it holds refs.
Result<Value> read_value(const Db& db, const Attribute* attribute, const edn::Form& form) {
  if (attribute == nullptr || attribute->type == ValueType::kRef) {
    VARVE_ASSIGN(const EntityId target, find_entity(db, form));
    return Value(ValueView::ref(target));
  }
  VARVE_ASSIGN(std::optional<Value> value, resolve_value(db, *attribute, form));
  return std::move(value).value_or(Value());  // no datom has nil
}

Result<Prefix> read_prefix(const Db& db, std::string_view parts, const edn::Form& components) {
  if ((!components.is_sequence() && !components.is(edn::Kind::kNil)) ||
      components.items().size() > 3) {
    return fail(Code::kInvalid,
                "expected a vector of at most three components, not " + edn::excerpt(components),
                edn::place_of(components));
  }
  Prefix prefix;
  for (std::size_t i = 0; i < components.items().size(); ++i) {
    const edn::Form& form = components.items()[i];
    if (parts[i] == 'e') {
      VARVE_ASSIGN(prefix.e, find_entity(db, form));
    } else if (parts[i] == 'a') {
      VARVE_ASSIGN(prefix.a, resolve_attribute(db.schema(), form));
    } else {
      VARVE_ASSIGN(prefix.v, read_value(db, prefix.a, form));
    }
  }
  return prefix;
}

// The ranges' values point into `prefix`.
std::vector<index::Range> ranges_of(const Schema& schema, Order order, const Prefix& prefix) {
  index::Range range{.order = order};
  if (prefix.e) range.from.e = range.to.e = *prefix.e;
  if (prefix.a != nullptr) range.from.a = range.to.a = prefix.a->id;
  if (prefix.v) range.from.v = range.to.v = *prefix.v;
  if (order == Order::kEavt || order == Order::kVaet) return {range};

  std::vector<index::Range> ranges;
  for (const Attribute& attribute :
       prefix.a != nullptr ? std::span(prefix.a, 1) : schema.attributes()) {
    range.from.a = range.to.a = attribute.id;
    if (order == Order::kAevt || attribute.indexed()) ranges.push_back(range);
  }
  return ranges;
}

// Counts `remaining` down, and stops at zero.
Status scan_range(index::Cursor cursor, std::uint64_t& remaining,
                  const Service::Visitor<Datom>& visit, const Cancellation& stop) {
  while (remaining > 0) {
    VARVE_TRY(check_cancellation(stop));
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    if (slice.empty()) break;
    for (std::size_t row = slice.begin; row < slice.end && remaining > 0; ++row) {
      const Datom datom = (*slice.rows)[row];
      if (datom.t == 0) continue;
      VARVE_TRY(visit(datom));
      --remaining;
    }
  }
  return {};
}

}  // namespace

Status scan_datoms(const engine::Engine& engine, const DatomScan& scan,
                   const Service::Visitor<Datom>& visit, const Cancellation& stop) {
  SourceReader reader(engine.options().limits);
  VARVE_ASSIGN(const Db db, open_view(engine, scan.view));
  VARVE_ASSIGN(const Order order, order_named(scan.index));
  VARVE_ASSIGN(const edn::Form components, reader.read(scan.components));
  VARVE_ASSIGN(const Prefix prefix, reader.located(read_prefix(db, scan.index, components)));
  std::uint64_t remaining = scan.limit == 0 ? UINT64_MAX : scan.limit;
  for (const index::Range& range : ranges_of(db.schema(), order, prefix)) {
    VARVE_TRY(scan_range(db.scan(range), remaining, visit, stop));
  }
  return {};
}

}  // namespace varve::service
