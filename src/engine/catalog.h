#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "db/db.h"
#include "edn/form.h"
#include "storage/index_policy.h"

namespace varve::engine {

// The database in which the others are listed. It has no name, so users cannot reach it.
inline constexpr DatabaseId kSystemDatabase{0};

// What the system database says, and the forms that change it.
class Catalog {
 public:
  struct Entry {
    DatabaseId id{};
    storage::IndexPolicy policy;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  static Result<std::shared_ptr<const Catalog>> read(const Db& system);

  [[nodiscard]] const Entries& entries() const { return entries_; }
  // Fails with Code::kNotFound.
  [[nodiscard]] Result<const Entry*> find(std::string_view name) const;

  static edn::Form schema();
  static edn::Form put(const std::string& name, const Entry& entry);
  static edn::Form remove(const std::string& name);

 private:
  Entries entries_;
};

// Whether a new database may be called so.
Status check_database_name(std::string_view name);

}  // namespace varve::engine
