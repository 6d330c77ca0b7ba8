#include "query/data/stored.h"

#include "db/resolve.h"
#include "model/convert.h"
#include "model/tuple.h"

namespace varve::query {

Result<Value> query_value(const edn::Form& form) {
  if (!form.is_sequence() && !form.is(edn::Kind::kSet)) {
    VARVE_ASSIGN(Value value, to_value(form));
    return value.type() == ValueType::kRef ? query_value(value) : std::move(value);
  }
  std::vector<Value> items;
  for (const edn::Form& item : form.items()) {
    VARVE_ASSIGN(Value value, query_value(item));
    items.push_back(std::move(value));
  }
  return tuple_of_values(items);
}

Value query_value(ValueView stored) {
  if (stored.type() == ValueType::kRef) return Value(id_value(stored.as_ref()));
  if (stored.type() != ValueType::kTuple) return Value(stored);
  std::vector<Value> items;
  for (TupleReader reader(stored); const auto item = reader.next();) {
    items.push_back(query_value(*item));
  }
  return tuple_of_values(items);
}

std::optional<Value> stored_value(const Schema& schema, const Attribute& attribute,
                                  ValueView value) {
  if (attribute.type == ValueType::kRef && value.type() == ValueType::kLong) {
    return Value(ValueView(ValueType::kRef, value.word()));
  }
  if (value.type() != attribute.type) return std::nullopt;
  if (attribute.tuple_attrs.empty()) return Value(value);
  std::vector<Value> items = tuple_items(value);
  if (items.size() != attribute.tuple_attrs.size()) return std::nullopt;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].type() == ValueType::kNil) continue;
    auto item = stored_value(schema, *schema.attribute(attribute.tuple_attrs[i]), items[i]);
    if (!item) return std::nullopt;
    items[i] = *std::move(item);
  }
  return tuple_of_values(items);
}

Result<std::optional<EntityId>> named_entity(const Db& db, ValueView name) {
  if (name.type() == ValueType::kLong && name.word() >= 0) return name.as_ref();
  if (name.type() == ValueType::kKeyword) return db.schema().entity(name.text());
  if (name.type() != ValueType::kTuple) return std::nullopt;
  const edn::Form form = to_form(name);
  if (!is_lookup_ref(form)) return std::nullopt;
  return resolve_entity(db, form);
}

Result<const Attribute*> named_attribute(const Schema& schema, ValueView name) {
  if (name.type() == ValueType::kKeyword) {
    if (const Attribute* attribute = schema.attribute(name.text())) return attribute;
  }
  return resolve_attribute(schema, to_form(name));
}

index::Cursor& Cursors::open(const index::Range& range) {
  const bool per_attribute =
      range.order == index::Order::kAevt || range.order == index::Order::kAvet;
  const std::pair tree(range.order, per_attribute ? range.from.a : AttrId{});
  const auto found = cursors_.find(tree);
  if (found == cursors_.end()) return cursors_.emplace(tree, db_->scan(range)).first->second;
  found->second.seek(range);
  return found->second;
}

}  // namespace varve::query
