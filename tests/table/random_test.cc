// Random histories over a few entities, which are rows of several tables at once. Rows, changes and
// constraints are compared with a plain reading of each entity's datoms.

#include <map>
#include <random>

#include "model/tuple.h"
#include "table/fixture.h"

namespace varve::table {
namespace {

constexpr std::string_view kChained = R"([
  {:db/ident :a/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :a/note :db/valueType :db.type/long :db/noHistory true}
  {:db/ident :a/tags :db/valueType :db.type/long :db/cardinality :db.cardinality/many}
  {:db/ident :a/boss :db/valueType :db.type/ref :varve/refersTo :a/id :varve/onDelete :cascade}
  {:db/ident :a/link :db/valueType :db.type/ref}
  {:db/ident :b/a :db/valueType :db.type/ref :db/unique :db.unique/identity
   :varve/refersTo :a/id :varve/onDelete :cascade}
  {:db/ident :b/note :db/valueType :db.type/long}
  {:db/ident :c/n :db/valueType :db.type/long}
  {:db/ident :c/b :db/valueType :db.type/ref :varve/refersTo :b/a :varve/onDelete :nullify}
  {:db/ident :c/key :db/valueType :db.type/tuple :db/tupleAttrs [:c/b :c/n]
   :db/unique :db.unique/identity}
  {:db/ident :d/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :d/note :db/valueType :db.type/long :varve/required true}
  {:db/ident :d/c :db/valueType :db.type/ref :varve/refersTo :c/key}
  {:db/ident :d/cs :db/valueType :db.type/ref :db/cardinality :db.cardinality/many
   :varve/refersTo :c/key :varve/onDelete :nullify}])";
constexpr std::uint64_t kEntities = 8;

EntityId nth_entity(std::uint64_t n) { return entity_id(Partition::kUser, kFirstUserSequence + n); }

Value tuple_of(const std::vector<Value>& items) {
  return make_tuple_value(std::vector<ValueView>(items.begin(), items.end()));
}

std::vector<Value> stored_values(const Db& db, EntityId e, AttrId a) {
  std::vector<Value> values;
  test::must(db.scan(index::Range::entity(e)).for_each([&](const Datom& datom) {
    if (datom.a == a) values.emplace_back(datom.v);
  }));
  return values;
}

Value plain_cell(const Db& db, EntityId e, AttrId a) {
  const Attribute& attribute = *db.schema().attribute(a);
  std::vector<Value> values = stored_values(db, e, a);
  if (values.empty()) return {};
  if (!attribute.tuple_attrs.empty()) {
    values.clear();
    for (const AttrId member : attribute.tuple_attrs) values.push_back(plain_cell(db, e, member));
    return tuple_of(values);
  }
  for (Value& value : values) {
    if (attribute.refers_to) value = plain_cell(db, value.view().as_ref(), *attribute.refers_to);
    EXPECT_FALSE(value.view().is_nil()) << attribute.ident << " dangles";
  }
  std::ranges::sort(values, std::less<>(), &Value::view);
  return attribute.many ? tuple_of(values) : values[0];
}

// By the key's text as a tuple, which sorts as the key does.
using PlainRows = std::map<std::string, std::string>;

PlainRows plain_rows(const Db& db, std::string_view name) {
  const TableView view = test::must(open_table(db, name));
  PlainRows rows;
  for (std::uint64_t n = 0; n < kEntities; ++n) {
    const Value key = plain_cell(db, nth_entity(n), view.key->id);
    if (key.view().is_nil()) continue;
    std::vector<Value> cells;
    for (const Attribute* column : view.attributes) {
      cells.push_back(plain_cell(db, nth_entity(n), column->id));
      EXPECT_FALSE(column->required && cells.back().view().is_nil());
    }
    rows[std::string(tuple_of({key}).view().text())] =
        row_text(std::vector<ValueView>(cells.begin(), cells.end()));
  }
  return rows;
}

Lines plain_changes(PlainRows before, PlainRows after) {
  for (const auto& [key, row] : before) after.try_emplace(key, "[]");
  Lines lines;
  for (const auto& [key, row] : after) {
    const std::string& old_row = before.try_emplace(key, "[]").first->second;
    if (old_row != row) lines.push_back(fmt::format("{} > {}", old_row, row));
  }
  std::ranges::sort(lines);
  return lines;
}

class History {
 public:
  explicit History(unsigned seed) : random_(seed) {
    std::string forms;
    for (std::uint64_t n = 0; n < kEntities; ++n) forms += fmt::format("{{:a/id {}}}", n);
    test::must(db_.transact("[" + forms + "]"));
  }

  const Db& grow(T basis) {
    while (db_.db().basis() < basis) {
      std::string forms;
      for (std::uint64_t n = below(3) + 1; n > 0; --n) forms += form();
      const auto result = db_.transact("[" + forms + "]");
      EXPECT_TRUE(result || result.error().code == Code::kConflict) << result.error().message();
      if (below(12) == 0) below(4) == 0 ? db_.merge() : db_.index();
    }
    return db_.db();
  }

  std::uint64_t below(std::uint64_t n) { return random_() % n; }

 private:
  std::string form() {
    const std::uint64_t e = raw(nth_entity(below(kEntities)));
    const auto attributes = db_.db().schema().attributes().last(14);
    const Attribute& a = attributes[below(attributes.size())];
    if (!a.tuple_attrs.empty()) return fmt::format("[:db/add {} :a/id {}]", e, below(12));
    if (below(25) == 0) return fmt::format("[:db/retractEntity {}]", e);
    if (below(7) == 0) return fmt::format("[:db/retract {} :{}]", e, a.ident);
    const std::uint64_t v =
        a.type == ValueType::kRef ? raw(nth_entity(below(kEntities))) : below(12);
    return fmt::format("[:db/add {} :{} {}]", e, a.ident, v);
  }

  std::mt19937_64 random_;
  test::TestDb db_{kChained};
};

TEST(RandomHistories, GiveTheRowsAndChangesOfAPlainReading) {
  constexpr T kBasis = 120;
  std::map<std::string_view, std::size_t> changes_seen;
  for (unsigned seed = 0; seed < 12; ++seed) {
    History history(seed);
    const Db& db = history.grow(kBasis);
    for (const std::string_view name : {"a", "b", "c", "d"}) {
      std::vector<PlainRows> past;
      for (T t = 0; t <= kBasis; ++t) {
        SCOPED_TRACE(fmt::format("seed {}, table {}, t {}", seed, name, t));
        past.push_back(plain_rows(db.as_of(t), name));
        Lines rows;
        for (const auto& [key, row] : past[t]) rows.push_back(row);
        ASSERT_EQ(rows_of(db.as_of(t), name, {.sort_bytes = history.below(400)}), rows);
        for (const T from : {t - std::min<T>(t, 1), history.below(t + 1)}) {
          const Lines changes = changes_of(db, name, from, t);
          ASSERT_EQ(changes, plain_changes(past[from], past[t])) << "from " << from;
          changes_seen[name] += changes.size();
        }
      }
    }
  }
  for (const auto& [name, count] : changes_seen) EXPECT_GT(count, 1000U) << name;
}

}  // namespace
}  // namespace varve::table
