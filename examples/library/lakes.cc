// Records a lake's depth twice, then reads the present and the past. Usage: lakes [FOLDER]

#include <varve/varve.h>

#include <cstdlib>
#include <iostream>

namespace {

using varve::Data;

constexpr const char* kSchema = R"([
  {:db/ident :lake/name :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :lake/depth :db/valueType :db.type/double}])";
constexpr const char* kDepth =
    "[:find ?depth . :in $ ?name :where [?l :lake/name ?name] [?l :lake/depth ?depth]]";

template <typename V>
V or_exit(varve::Result<V> result) {
  if (result) return *std::move(result);
  std::cerr << result.error().message() << '\n';
  std::quick_exit(EXIT_FAILURE);
}

Data measurement(const std::string& name, double depth) {
  return Data::vector({Data::map({{":lake/name", name}, {":lake/depth", depth}})});
}

}  // namespace

int main(int argc, char** argv) {
  const auto store = or_exit(varve::Store::open(argc > 1 ? argv[1] : "lakes-data"));
  or_exit(store.create_database("lakes", kSchema));

  const auto first = or_exit(store.transact("lakes", measurement("Tarn", 12.5)));
  or_exit(store.transact("lakes", measurement("Tarn", 14.1)));

  const varve::Database db = or_exit(store.db("lakes"));
  const Data now = or_exit(db.query(kDepth, {"Tarn"}));
  const Data before = or_exit(db.as_of(first.t).query(kDepth, {"Tarn"}));
  std::cout << "now " << now.to_edn() << ", before " << before.to_edn() << '\n';

  const Data tarn = Data::vector({Data::keyword(":lake/name"), "Tarn"});
  std::cout << or_exit(db.pull("[:lake/depth]", tarn)).to_json() << '\n';
}
