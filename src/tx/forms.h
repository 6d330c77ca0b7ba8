#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "db/db.h"
#include "edn/form.h"
#include "tx/operations.h"

// From forms to operations: names are looked up and values typed. The result points to `forms`.
namespace varve::tx {

struct ReadForms {
  Operations operations;
  bool names_transaction = false;  // as "datomic.tx" or :db/current-tx
};

inline constexpr std::string_view kTransactionTempid = "datomic.tx";

Result<ReadForms> read_forms(const Db& db, const edn::Form& forms, const Limits& limits);

// The schema given at creation, whose map number i describes entity 100 + i.
Result<Operations> read_first_schema(const Db& db, const edn::Form& maps, const Limits& limits);

}  // namespace varve::tx
