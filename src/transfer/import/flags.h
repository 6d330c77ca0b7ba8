#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transfer/import/import.h"

namespace varve::transfer::importer {

// One --key, --type or --ref.
struct ColumnFlag {
  std::string text;                  // as typed, with the flag's name
  std::string table;                 // empty for every table that has the columns
  std::vector<std::string> columns;  // in lower snake case
  std::string value;                 // what follows the =
  bool used = false;
};

struct Flags {
  std::vector<ColumnFlag> keys;
  std::vector<ColumnFlag> types;
  std::vector<ColumnFlag> references;
};

// What stands before a dot is a table's name only if one of `inputs` has it.
Result<Flags> parse_flags(const ImportOptions& options, const std::vector<Input>& inputs);

// The places of the flag's columns, if it is meant for this table. Marks it as used.
std::optional<std::vector<std::size_t>> apply_flag(ColumnFlag& flag, std::string_view table,
                                                   const SourceTable& source);

}  // namespace varve::transfer::importer
