// Runs tests/tx/scripts/*.txt, whose commands are `schema`, which starts a new database, and
// `transact`.

#include "support/script.h"

#include "model/convert.h"
#include "model/tuple.h"
#include "support/test_db.h"

namespace varve::tx {
namespace {

using test::must;
using test::TestDb;

// e1000 is the first user entity, and tx1 the first transaction.
std::string short_id(EntityId e) {
  if (in_partition(e, Partition::kSchema)) return std::to_string(raw(e));
  return (in_partition(e, Partition::kUser) ? "e" : "tx") + std::to_string(sequence_of(e));
}

std::string show(ValueView v) {
  if (v.type() == ValueType::kRef) return short_id(v.as_ref());
  if (v.type() != ValueType::kTuple) return edn::print(to_form(v));
  std::vector<std::string> items;
  for (const Value& item : tuple_items(v)) items.push_back(show(item));
  return fmt::format("[{}]", fmt::join(items, " "));
}

std::string show(const Error& error) {
  return fmt::format("{}: {}\n", code_name(error.code), error.message());
}

// Leaves out the built-ins' datoms, and an instant that is TestDb's own.
std::string show(const Transaction& transaction, const Schema& schema) {
  std::string out;
  for (std::size_t row = 0; row < transaction.datoms.size(); ++row) {
    const Datom datom = transaction.datoms[row];
    const auto usual = ValueView::instant(static_cast<Millis>(transaction.t) * 1000);
    if (transaction.t == 0 && raw(datom.e) < kFirstUserAttribute) continue;
    if (datom.a == builtin::kTxInstant && datom.v == usual) continue;
    out += fmt::format("{} {} :{} {}\n", datom.added ? '+' : '-', short_id(datom.e),
                       schema.attribute(datom.a)->ident, show(datom.v));
  }
  return out.empty() ? "no change\n" : out;
}

enum class Layout : std::uint8_t { kInMemory, kOneRunEach, kMerged };

class Player {
 public:
  explicit Player(Layout layout) : layout_(layout) {}

  // A block without a result must succeed.
  std::optional<std::string> play(const test::ScriptBlock& block) {
    const std::string& command = block.command;
    const edn::Form forms = must(edn::read(block.forms));
    if (command != "schema" && command != "transact") throw std::runtime_error(command + "?");
    const Result<std::string> result = command == "schema" ? create(forms) : transact(forms);
    if (!block.has_result && result) return std::nullopt;
    return result ? *result : show(result.error());
  }

 private:
  Result<std::string> create(const edn::Form& schema) {
    VARVE_ASSIGN(const Transaction transaction, genesis(schema, {}));
    return show(transaction, db_.emplace(schema).db().schema());
  }

  Result<std::string> transact(const edn::Form& forms) {
    TestDb& db = db_.value();
    VARVE_ASSIGN(const Prepared prepared, db.transact(forms));
    if (layout_ == Layout::kOneRunEach) db.index();
    if (layout_ == Layout::kMerged) db.merge();
    std::string out = show(prepared.transaction, db.db().schema());
    for (const auto& [name, e] : prepared.tempids) {
      out += fmt::format("\"{}\" is {}\n", name, short_id(e));
    }
    return out;
  }

  Layout layout_;
  std::optional<TestDb> db_;
};

TEST(Scripts, GiveTheResultsThatTheyHoldWhereverTheDataLies) {
  test::expect_scripts_hold<Player>(
      "tests/tx/scripts", std::array{Layout::kInMemory, Layout::kOneRunEach, Layout::kMerged});
}

}  // namespace
}  // namespace varve::tx
