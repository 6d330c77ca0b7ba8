#include "engine/published.h"

namespace varve::engine {

struct Published::Watchers {
  using Calls = std::multimap<DatabaseId, std::function<void()>>;

  std::mutex mutex;
  Calls calls;
};

class Published::Registration final : public Watch {
 public:
  Registration(std::shared_ptr<Watchers> watchers, DatabaseId id, std::function<void()> changed)
      : watchers_(std::move(watchers)) {
    const std::lock_guard lock(watchers_->mutex);
    call_ = watchers_->calls.emplace(id, std::move(changed));
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() override {
    const std::lock_guard lock(watchers_->mutex);
    watchers_->calls.erase(call_);
  }

 private:
  std::shared_ptr<Watchers> watchers_;
  Watchers::Calls::iterator call_;
};

Published::Published(State state)
    : state_(std::move(state)), watchers_(std::make_shared<Watchers>()) {}

State Published::publish(State changes) {
  {
    const std::lock_guard lock(mutex_);
    if (changes.catalog) {
      state_.catalog.swap(changes.catalog);
      ++catalog_version_;
    }
    for (auto& [id, database] : changes.databases) {
      const auto slot = state_.databases.try_emplace(id).first;
      slot->second.swap(database);
      if (!slot->second) state_.databases.erase(slot);
    }
  }
  for (const auto& [id, database] : changes.databases) tell_watchers(id);
  return changes;
}

void Published::publish_in_place(DatabaseId id, const std::function<DatabasePtr()>& advance) {
  {
    const std::lock_guard lock(mutex_);
    DatabasePtr& database = state_.databases.at(id);
    database = nullptr;
    database = advance();
  }
  tell_watchers(id);
}

void Published::tell_watchers(DatabaseId id) {
  const std::lock_guard lock(watchers_->mutex);
  for (auto [call, end] = watchers_->calls.equal_range(id); call != end; ++call) call->second();
}

State Published::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::shared_ptr<const Catalog> Published::catalog() const {
  const std::lock_guard lock(mutex_);
  return state_.catalog;
}

Result<Published::Found> Published::find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  VARVE_ASSIGN(const Catalog::Entry* entry, state_.catalog->find(name));
  const DatabasePtr& database = state_.databases.at(entry->id);
  if (database->unopened) return std::unexpected(database->unopened->damage);
  return Found{*entry, database};
}

DatabasePtr Published::find(DatabaseId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = state_.databases.find(id);
  return found == state_.databases.end() ? nullptr : found->second;
}

std::unique_ptr<Watch> Published::watch(DatabaseId id, std::function<void()> changed) {
  return std::make_unique<Registration>(watchers_, id, std::move(changed));
}

}  // namespace varve::engine
