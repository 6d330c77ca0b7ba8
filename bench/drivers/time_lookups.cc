// Reads items by key in process, through Varve's public API or a prepared SQLite statement.
//   {:peer "varve" :path "data" :keys "keys.bin" :cache-bytes 1073741824 :seconds 2.0
//    :table "item" :columns ["key" "name" "quantity" "price"]}
// The columns are the key, a string, a long and a double.
// :keys is a file of native 64-bit integers. It looks each up once, which warms the cache and gives
// a checksum of the answers. Then it goes round them for :seconds, and prints each stretch's
// seconds per lookup, the checksum, and the first rows.
#include <sqlite3.h>
#include <varve/varve.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>

#include "drivers/driver.h"

namespace varve::bench {
namespace {

using edn::Form;

constexpr std::size_t kStretch = 2000;
constexpr std::size_t kRowsShown = 1000;

struct Source {
  std::string path;
  std::size_t cache_bytes = 0;
  std::string table;
  std::array<std::string, 4> columns;
};

// Both readers call `visit(name, quantity, price)`, and read one snapshot.
class VarveItems {
 public:
  explicit VarveItems(const Source& source)
      : store_(
            must(Store::open(source.path, {.create = false, .cache_bytes = source.cache_bytes}))),
        names_(attributes_of(source)) {}

  template <typename Visit>
  void read(std::int64_t key, const Visit& visit) const {
    const Data item = must(db_.lookup(lookup_, key));
    visit(item[names_[1]].as_string().value(), item[names_[2]].as_long().value(),
          item[names_[3]].as_double().value());
  }

 private:
  static std::array<std::string, 4> attributes_of(Source source) {
    for (std::string& column : source.columns) column = fmt::format(":{}/{}", source.table, column);
    return source.columns;
  }

  Store store_;
  std::array<std::string, 4> names_;
  Database db_ = must(store_.db("items"));
  Lookup lookup_ = must(
      db_.prepare_lookup(names_[0], fmt::format("[{} {} {}]", names_[1], names_[2], names_[3])));
};

class SqliteItems {
 public:
  explicit SqliteItems(const Source& source) {
    const auto& [path, cache_bytes, table, columns] = source;
    sqlite3* db = nullptr;
    const int opened =
        sqlite3_open_v2(path.c_str(), &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    db_.reset(db);
    expect(opened, SQLITE_OK);
    const std::string setup = fmt::format("PRAGMA cache_size = -{}; PRAGMA mmap_size = {}; BEGIN",
                                          cache_bytes / 1024, cache_bytes);
    expect(sqlite3_exec(db, setup.c_str(), nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_stmt* select = nullptr;
    const std::string query = fmt::format(R"(SELECT "{}", "{}", "{}" FROM "{}" WHERE "{}" = ?)",
                                          columns[1], columns[2], columns[3], table, columns[0]);
    expect(sqlite3_prepare_v3(db, query.c_str(), -1, SQLITE_PREPARE_PERSISTENT, &select, nullptr),
           SQLITE_OK);
    select_.reset(select);
  }

  template <typename Visit>
  void read(std::int64_t key, const Visit& visit) const {
    sqlite3_stmt* const select = select_.get();
    expect(sqlite3_bind_int64(select, 1, key), SQLITE_OK);
    expect(sqlite3_step(select), SQLITE_ROW);
    const auto* name = reinterpret_cast<const char*>(sqlite3_column_text(select, 0));
    visit(std::string_view(name, sqlite3_column_bytes(select, 0)), sqlite3_column_int64(select, 1),
          sqlite3_column_double(select, 2));
    expect(sqlite3_reset(select), SQLITE_OK);
  }

 private:
  void expect(int code, int wanted) const {
    if (code != wanted) throw std::runtime_error(sqlite3_errmsg(db_.get()));
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> db_{nullptr, sqlite3_close};
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> select_{nullptr, sqlite3_finalize};
};

std::vector<std::int64_t> read_keys(const std::string& path) {
  std::vector<std::int64_t> keys(std::filesystem::file_size(path) / sizeof(std::int64_t));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(keys.data()),
            static_cast<std::streamsize>(std::span(keys).size_bytes()));
  if (!file || keys.size() < kStretch) throw std::runtime_error("too few keys in " + path);
  return keys;
}

template <typename Items>
Form time_items(const Items& items, std::span<const std::int64_t> keys, double period) {
  std::vector<Form> rows;
  for (const std::int64_t key : keys.first(kRowsShown)) {
    items.read(key, [&](std::string_view name, std::int64_t quantity, double price) {
      rows.push_back(Form::vector({Form::integer(key), Form::string(std::string(name)),
                                   Form::integer(quantity), Form::real(price)}));
    });
  }
  std::uint32_t sum = 0;
  const auto add = [&](std::string_view name, std::int64_t quantity, double price) {
    const std::size_t row = std::hash<std::string_view>()(name) + quantity * 31 +
                            static_cast<std::int64_t>(price * 100);
    sum = sum * 33 + static_cast<std::uint32_t>(row);
  };
  for (const std::int64_t key : keys) items.read(key, add);
  const Form checksum = Form::integer(sum);

  std::vector<Form> samples;
  const Stopwatch all;
  for (std::size_t next = 0; samples.empty() || all.seconds() < period; next += kStretch) {
    if (next + kStretch > keys.size()) next = 0;
    const Stopwatch one;
    for (const std::int64_t key : keys.subspan(next, kStretch)) items.read(key, add);
    samples.push_back(Form::real(one.seconds() / kStretch));
  }
  // The last sum is printed so that the timed reading cannot be optimized away.
  return Form::map({Form::keyword("seconds"), Form::vector(std::move(samples)),
                    Form::keyword("rows"), Form::vector(std::move(rows)), Form::keyword("checksum"),
                    checksum, Form::keyword("last"), Form::integer(sum)});
}

Form time_lookups(const Form& job) {
  Source source{setting(job, "path").text(),
                static_cast<std::size_t>(setting(job, "cache-bytes").as_long()),
                setting(job, "table").text()};
  const auto columns = setting(job, "columns").items();
  if (columns.size() != source.columns.size()) throw std::runtime_error("give four :columns");
  std::ranges::transform(columns, source.columns.begin(), &Form::text);
  const std::vector<std::int64_t> keys = read_keys(setting(job, "keys").text());
  const double period = setting(job, "seconds").as_double();
  if (setting(job, "peer").text() == "sqlite") {
    return time_items(SqliteItems(source), keys, period);
  }
  return time_items(VarveItems(source), keys, period);
}

}  // namespace
}  // namespace varve::bench

int main(int argc, char** argv) {
  return varve::bench::drive(argc, argv, varve::bench::time_lookups);
}
