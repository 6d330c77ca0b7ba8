#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "transfer/import/stages.h"

// A key must stay unique as the data grows, so a column is tried only if its name or its place
// suggests that it identifies rows. Being unique today is not enough: most measurements are.
namespace varve::transfer::importer {
namespace {

using Words = std::initializer_list<std::string_view>;

const Words kPlainIds = {"id", "key", "uuid", "guid", "pk"};
const Words kIdWords = {"id",     "key", "uuid", "guid", "pk",    "code", "no",   "nr",  "num",
                        "number", "sku", "isbn", "ean",  "index", "idx",  "slug", "iata"};
const Words kPositionWords = {"line",     "linenumber", "lineno", "number",   "no",
                              "nr",       "num",        "seq",    "sequence", "position",
                              "revision", "index",      "pos",    "version"};
const Words kNameWords = {"email", "username", "login", "name"};
const Words kEndingInId = {"paid", "unpaid", "prepaid", "valid", "invalid", "bid",    "grid",
                           "mid",  "acid",   "liquid",  "solid", "fluid",   "humid",  "hybrid",
                           "aid",  "covid",  "lipid",   "void",  "rapid",   "turkey", "hockey"};

bool among(std::string_view word, Words words) { return std::ranges::count(words, word) != 0; }
std::string_view last_word(std::string_view name) { return name.substr(name.rfind('_') + 1); }

bool is_id_like(std::string_view name) {
  const std::string_view word = last_word(name);
  const bool run_together = word.ends_with("id") || word.ends_with("key");
  return among(word, kIdWords) || (run_together && !among(word, kEndingInId));
}

// "id", or for a table of categories "category_id" and "categorycode".
bool is_own_id(std::string_view name, std::string_view table) {
  if (among(name, kPlainIds)) return true;
  std::vector<std::string> stems = {std::string(table)};
  if (table.ends_with('s')) stems.emplace_back(table.substr(0, table.size() - 1));
  if (table.ends_with("es")) stems.emplace_back(table.substr(0, table.size() - 2));
  if (table.ends_with("ies")) stems.push_back(std::string(table.substr(0, table.size() - 3)) + 'y');
  return std::ranges::any_of(stems, [&](const std::string& stem) {
    if (!name.starts_with(stem)) return false;
    const std::string_view rest = name.substr(stem.size());
    return among(rest.substr(rest.starts_with('_') ? 1 : 0), kIdWords);
  });
}

class Candidates {
 public:
  Candidates(const TablePlan& plan, const Places& references)
      : plan_(plan), references_(references) {}

  // The likeliest first.
  std::vector<Places> list() && {
    add_declared();
    add_each([&](std::size_t place) { return is_own_id(name(place), plan_.table.name); });
    if (is_id_like(name(0)) && !refers(0)) add({0});
    add_pairs();
    add_each([&](std::size_t place) { return is_id_like(name(place)) && !refers(place); });
    if (leads_like_a_label() && !refers(0)) add({0});
    add_each([&](std::size_t place) { return among(name(place), kNameWords); });
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string_view name(std::size_t place) const {
    return plan_.table.columns[place].name;
  }
  [[nodiscard]] ValueType type(std::size_t place) const { return plan_.table.columns[place].type; }
  [[nodiscard]] bool refers(std::size_t place) const {
    return std::ranges::count(references_, place) != 0;
  }

  [[nodiscard]] bool can_identify(std::size_t place) const {
    using enum ValueType;
    constexpr std::array kTypes = {kLong, kBigint, kString, kUuid, kKeyword, kInstant, kBytes};
    const table::TableColumn& column = plan_.table.columns[place];
    if (column.type == kNil) return plan_.rows() == 0;
    return !column.many && column.sql_type != "jsonb" &&
           std::ranges::count(kTypes, column.type) != 0;
  }

  // A name, a date or a year, as the first column of a report has.
  [[nodiscard]] bool leads_like_a_label() const {
    if (type(0) == ValueType::kLong) return among(name(0), {"year", "row", "column_1"});
    return type(0) != ValueType::kBigint && type(0) != ValueType::kNil;
  }

  void add(Places key) {
    if (std::ranges::all_of(key, [&](std::size_t place) { return can_identify(place); }) &&
        key.size() <= kMaxMembers && std::ranges::count(found_, key) == 0) {
      found_.push_back(std::move(key));
    }
  }

  template <typename Test>
  void add_each(Test passes) {
    for (std::size_t place = 0; place < plan_.columns.size(); ++place) {
      if (passes(place)) add({place});
    }
  }

  void add_declared() {
    for (const Places& unique : plan_.source->table().uniques) add(copies_of(plan_, unique));
  }

  // An order and its line's number, or the two ends of a link.
  void add_pairs() {
    const auto is_id = [&](std::size_t place) { return is_id_like(name(place)) || refers(place); };
    if (!is_id(0) || is_own_id(name(0), plan_.table.name)) return;
    for (std::size_t place = 1; place < plan_.columns.size(); ++place) {
      if (type(place) == ValueType::kLong && among(last_word(name(place)), kPositionWords)) {
        add({0, place});
      }
    }
    if (plan_.columns.size() > 1 && is_id(1)) add({0, 1});
  }

  const TablePlan& plan_;
  const Places& references_;
  std::vector<Places> found_;
};

struct Flaw {
  std::uint64_t row = 0;
  std::string_view what;
};

std::optional<Flaw> find_unfit_cell(const Chunk& chunk, const Limits& limits) {
  // A composite adds a few bytes to each member.
  const std::size_t room = limits.max_indexed_value_bytes / chunk.cells.size() / 2;
  for (const Column& cells : chunk.cells) {
    for (std::size_t row = 0; row < chunk.size; ++row) {
      const ValueView cell = cells[row];
      if (cell.is_nil()) return Flaw{chunk.first + row, "is empty"};
      if (is_text(cell.type()) && cell.text().size() > room) {
        return Flaw{chunk.first + row, "is too long"};
      }
    }
  }
  return std::nullopt;
}

// Why `key` does not identify the rows. Most that do not are found out in the first few.
Result<std::optional<Flaw>> find_flaw(Job& job, const TablePlan& plan, const Places& key) {
  KeyList keys(job.spill, job.list_capacity(2));
  RecentKeys recent(std::min<std::uint64_t>(job.list_capacity(2), 2 * plan.rows()));
  const Places all = first_places(key.size());
  std::optional<Flaw> flaw;
  const Status status = job.scan(plan, Side::kSource, key, [&](const Chunk& chunk) -> Status {
    flaw = find_unfit_cell(chunk, job.options.limits);
    for_each_key(chunk, all, false, [&](const KeyEntry& entry) {
      if (!flaw && recent.earlier(entry) != nullptr) flaw = {entry.row, "repeats"};
      keys.add(entry);
    });
    return flaw ? fail(Code::kCancelled, {}) : Status();
  });
  if (flaw) return flaw;
  VARVE_TRY(status);
  VARVE_TRY(keys.finish());
  VARVE_ASSIGN(const auto repeat, first_repeat(keys));
  if (repeat) flaw = {repeat->second, "repeats"};
  return flaw;
}

}  // namespace

Result<Places> infer_key(Job& job, TablePlan& plan, const Places& references) {
  for (const Places& key : Candidates(plan, references).list()) {
    VARVE_ASSIGN(const auto flaw, find_flaw(job, plan, key));
    const std::string names = plan.names(key);
    if (!flaw) {
      plan.notes.push_back(fmt::format("inferred the key {}; --key chooses another", names));
      return key;
    }
    if (!is_own_id(names, plan.table.name)) continue;
    VARVE_ASSIGN(const ShownRow shown, job.show(plan, Side::kSource, key, flaw->row));
    plan.notes.push_back(
        fmt::format("{} is not the key: it {} at {}", names, flaw->what, shown.place));
  }
  return Places();
}

}  // namespace varve::transfer::importer
