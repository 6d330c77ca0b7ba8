// Calls as users' programs make them. It is compiled and linked, and never run.
// Only ever add to it: see docs/compatibility.md.
#include <varve/data.h>
#include <varve/error.h>
#include <varve/varve.h>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <expected>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace frozen_calls {

using varve::Code;
using varve::Committed;
using varve::Data;
using varve::Database;
using varve::Error;
using varve::Instant;
using varve::Lookup;
using varve::Result;
using varve::Status;
using varve::Store;
using varve::StoreOptions;
using varve::TransactOptions;

// Compiles only for a value of exactly that type.
template <typename Expected>
void is(const std::same_as<Expected> auto& /*value*/) {}

static_assert(std::same_as<Result<int>, std::expected<int, Error>>);
static_assert(std::same_as<Status, Result<void>>);
static_assert(std::same_as<Instant, std::chrono::sys_time<std::chrono::milliseconds>>);
static_assert(std::copyable<Data> && std::copyable<Database> && std::copyable<Store> &&
              std::copyable<Lookup> && std::copyable<Committed> && std::copyable<Error>);

void errors() {
  for (const Code code :
       {Code::kInvalid, Code::kNotFound, Code::kConflict, Code::kStaleBasis, Code::kLimit,
        Code::kTimeout, Code::kCancelled, Code::kBusy, Code::kNoSpace, Code::kIo, Code::kDamaged,
        Code::kUnavailable, Code::kUnsupported, Code::kNoLeader, Code::kInDoubt,
        Code::kUnauthenticated, Code::kForbidden}) {
    is<std::string_view>(varve::code_name(code));
  }
  const Error error{.code = Code::kIo, .cause = "a", .place = "b", .remedy = "c"};
  is<Code>(error.code);
  is<std::string>(error.cause);
  is<std::string>(error.place);
  is<std::string>(error.remedy);
  is<std::string>(error.message());
}

void making_data(const std::string& text, std::string_view view, Instant instant) {
  is<Data>(Data::vector({Data(), nullptr, true, 1, std::int64_t{1}, 1.5F, 1.5, "a", text, view,
                         instant, Data::keyword(view)}));
  is<Data>(Data::map({{":a", 1}, {text, text}}));
  is<Result<Data>>(Data::parse(view));
}

void reading_data(const Data& data, std::string_view key) {
  using Kind = Data::Kind;
  for (const Kind kind : {Kind::kNil, Kind::kBoolean, Kind::kLong, Kind::kDouble, Kind::kString,
                          Kind::kKeyword, Kind::kSymbol, Kind::kList, Kind::kVector, Kind::kMap,
                          Kind::kSet, Kind::kInstant, Kind::kTagged}) {
    is<bool>(data.kind() == kind);
  }
  is<std::optional<bool>>(data.as_boolean());
  is<std::optional<std::int64_t>>(data.as_long());
  is<std::optional<double>>(data.as_double());
  is<std::optional<std::string_view>>(data.as_string());
  is<std::optional<std::string_view>>(data.as_keyword());
  is<std::optional<Instant>>(data.as_instant());
  is<std::string_view>(data.tag());
  is<Data>(data.untagged());
  is<std::vector<Data>>(data.items());
  is<std::vector<std::pair<Data, Data>>>(data.entries());
  is<Data>(data[1]);
  is<Data>(data[":a"]);
  is<Data>(data.operator[](key));
  is<std::string>(data.to_edn());
  is<std::string>(data.to_json());
  is<bool>(data != Data());
  is<bool>(operator==(data, Data()));
}

void views(const Database& db, std::uint64_t t, Instant instant) {
  is<std::uint64_t>(db.basis());
  is<Database>(db.as_of(t));
  is<Database>(db.as_of(1));
  is<Result<Database>>(db.as_of(instant));
  is<Database>(db.since(t));
  is<Result<Database>>(db.since(instant));
  is<Database>(db.history());
}

void reads(const Database& db, const Lookup& prepared, std::string_view text) {
  is<Result<Data>>(db.query(text));
  is<Result<Data>>(db.query(text, {1, "a"}));
  is<Result<Data>>(db.query(text, {}, {db}));
  const auto visit = [](const Data&) { return true; };
  is<Status>(db.for_each(text, {1}, visit));
  is<Status>(db.for_each(text, {}, visit, {db}));
  is<Result<Data>>(db.pull(text, 1));
  is<Result<Lookup>>(db.prepare_lookup(text, text));
  is<Result<Data>>(db.lookup(prepared, "a"));
}

void opening(const std::string& folder, std::size_t size) {
  const StoreOptions options{.create = false,
                             .cache_bytes = size,
                             .max_transaction_bytes = size,
                             .max_value_bytes = size,
                             .max_indexed_value_bytes = size,
                             .max_nesting = size,
                             .max_query_time = std::chrono::milliseconds(1),
                             .max_query_memory = size,
                             .max_query_threads = size};
  is<Result<Store>>(Store::open(folder));
  is<Result<Store>>(Store::open(folder, options));
}

void writes(const Store& store, const std::string& name, const Data& forms, std::string_view text) {
  const TransactOptions options{.key = name, .expected_basis = std::uint64_t{1}};
  is<Result<bool>>(store.create_database(name));
  is<Result<bool>>(store.create_database(name, text));
  is<Result<Committed>>(store.transact(name, forms));
  is<Result<Committed>>(store.transact(name, forms, options));
  is<Result<Committed>>(store.transact_edn(name, text));
  is<Result<Committed>>(store.transact_edn(name, text, options));
  is<Result<Database>>(store.db(name));
  is<Status>(store.close());
}

void replies(const Committed& committed) {
  is<std::uint64_t>(committed.t);
  is<Instant>(committed.instant);
  is<std::map<std::string, std::int64_t, std::less<>>>(committed.tempids);
  is<bool>(committed.repeated);
}

}  // namespace frozen_calls
