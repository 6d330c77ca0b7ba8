#pragma once

#include <string>

#include "base/limits.h"
#include "db/db.h"
#include "edn/form.h"
#include "service/service.h"
#include "varve/varve.h"

// What the public classes hold.
namespace varve::inline v1 {

struct DataAccess {
  static Data wrap(edn::Form form);
  static const edn::Form& form(const Data& data);
  // `form` lies within `whole`.
  static Data part(const Data& whole, const edn::Form& form);
  // As on the wire, so that it is checked as any client's input is.
  static service::Source source(const Data& data, std::string origin);
};

struct Database::State {
  Db db;
  Limits limits;

  // A query's sources.
  [[nodiscard]] std::vector<Db> with(const std::vector<Database>& others) const;
};

}  // namespace varve::inline v1
