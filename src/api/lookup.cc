#include <fmt/core.h>

#include <mutex>

#include "api/access.h"
#include "db/resolve.h"
#include "query/results/puller.h"
#include "service/sources.h"

namespace varve::inline v1 {
namespace {

// A lookup as it is under one schema.
struct ResolvedLookup {
  Db schema_owner;  // without indexes
  const Attribute* attribute = nullptr;
  std::unique_ptr<query::PullPattern> pattern;

  [[nodiscard]] bool serves(const Db& db) const {
    return &db.schema() == &schema_owner.schema() && !db.is_history();
  }
};

Result<std::optional<EntityId>> holder_of_key(const Db& db, const Attribute& attribute,
                                              const Data& key, const Limits& limits) {
  const edn::Form& form = DataAccess::form(key);
  if (db.view().first == 0 && form.items().empty()) {
    VARVE_ASSIGN(const std::optional<Value> value, resolve_value(db, attribute, form));
    return value ? db.holder(attribute.id, *value) : std::nullopt;
  }
  VARVE_ASSIGN(edn::Form checked,
               service::SourceReader(limits).read(DataAccess::source(key, "key")));
  return resolve_entity(
      db, edn::Form::vector({edn::Form::keyword(attribute.ident), std::move(checked)}));
}

}  // namespace

class Lookup::State {
 public:
  State(std::string_view attribute, const Limits& limits)
      : reader_(limits), attribute_(DataAccess::form(Data::keyword(attribute))) {}

  Status prepare(std::string_view pattern, const Db& db, const Limits& limits) {
    VARVE_ASSIGN(pattern_, reader_.read({.bytes = std::string(pattern), .origin = "pattern"}));
    VARVE_ASSIGN(first_, resolve(db, limits));
    return {};
  }

  Result<Data> run(const Db& db, const Limits& limits, const Data& key) const {
    if (first_->serves(db)) return run(*first_, db, limits, key);
    VARVE_ASSIGN(const auto resolved, resolve_again(db, limits));
    return run(*resolved, db, limits, key);
  }

 private:
  using Resolved = std::shared_ptr<const ResolvedLookup>;

  Result<Resolved> resolve(const Db& db, const Limits& limits) const {
    ResolvedLookup resolved{db};
    resolved.schema_owner.indexes() = {};
    VARVE_ASSIGN(resolved.attribute, resolve_attribute(db.schema(), attribute_));
    if (resolved.attribute->unique == Uniqueness::kNone) {
      return fail(
          Code::kInvalid,
          fmt::format("a lookup needs a unique attribute, and :{} is not one", attribute_.text()),
          {}, "give it :db/unique, or use a query");
    }
    VARVE_ASSIGN(resolved.pattern,
                 reader_.located(query::parse_pull_pattern(db, pattern_, limits)));
    return std::make_shared<const ResolvedLookup>(std::move(resolved));
  }

  Result<Resolved> resolve_again(const Db& db, const Limits& limits) const {
    const std::lock_guard lock(mutex_);
    if (!latest_ || !latest_->serves(db)) {
      VARVE_ASSIGN(latest_, resolve(db, limits));
    }
    return latest_;
  }

  Result<Data> run(const ResolvedLookup& resolved, const Db& db, const Limits& limits,
                   const Data& key) const {
    VARVE_ASSIGN(const auto entity, holder_of_key(db, *resolved.attribute, key, limits));
    if (!entity) return Data();
    const query::Options options{limits};
    query::Budget budget(options);
    Result<edn::Form> map = query::Puller(db, budget).pull(*resolved.pattern, *entity);
    if (!map) return std::unexpected(reader_.locate(std::move(map).error()));
    return DataAccess::wrap(*std::move(map));
  }

  service::SourceReader reader_;
  edn::Form attribute_;
  edn::Form pattern_;
  Resolved first_;
  mutable std::mutex mutex_;
  mutable Resolved latest_;  // for the last other schema that it met
};

Result<Lookup> Database::prepare_lookup(std::string_view attribute,
                                        std::string_view pattern) const {
  auto prepared = std::make_shared<Lookup::State>(attribute, state_->limits);
  VARVE_TRY(prepared->prepare(pattern, state_->db, state_->limits));
  return Lookup(std::move(prepared));
}

Result<Data> Database::lookup(const Lookup& prepared, const Data& key) const {
  return prepared.state_->run(state_->db, state_->limits, key);
}

}  // namespace varve::inline v1
