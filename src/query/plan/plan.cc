#include "query/plan/plan.h"

namespace varve::query {

VarSet known_places(const Clause& clause, const VarSet& bound) {
  VarSet places;
  for (std::size_t place = 0; place < clause.terms.size(); ++place) {
    places[place] = clause.terms[place].is_known(bound);
  }
  return places;
}

index::Range range_for(const Pattern& pattern, const Attribute& attribute,
                       std::optional<EntityId> e, std::optional<ValueView> v) {
  using index::Range;
  const AttrId a = attribute.id;
  if (e) return v ? Range::fact(*e, a, *v) : Range::values(*e, a);
  if (v && attribute.indexed()) return Range::holders(a, *v);
  if (v && attribute.type == ValueType::kRef) return Range::referrers(v->as_ref(), a);
  if (!attribute.indexed() || (!pattern.low && !pattern.high)) return Range::attribute(a);
  Range range = Range::between(a, pattern.low ? pattern.low->value.view() : ValueView(),
                               pattern.high ? pattern.high->value.view() : ValueView::top());
  if (pattern.low && pattern.low->open) range.from.e = index::kGreatestEntity;
  if (pattern.high && pattern.high->open) range.to.e = index::kLeastEntity;
  return range;
}

index::Order order_read(const Pattern& pattern, const VarSet& known) {
  return range_for(pattern, *pattern.attribute,
                   known[kE] ? std::optional(EntityId{}) : std::nullopt,
                   known[kV] ? std::optional(ValueView::ref({})) : std::nullopt)
      .order;
}

}  // namespace varve::query
