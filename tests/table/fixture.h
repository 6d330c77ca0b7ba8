#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "model/convert.h"
#include "support/test_db.h"
#include "table/changes.h"
#include "table/rows.h"

// Rows and changes as EDN text.
namespace varve::table {

using Lines = std::vector<std::string>;

inline std::string row_text(std::span<const ValueView> cells) {
  Lines texts;
  for (const ValueView cell : cells) texts.push_back(edn::print(to_form(cell)));
  return fmt::format("[{}]", fmt::join(texts, " "));
}

inline Lines rows_of(const Db& db, std::string_view name, const ReadOptions& options = {}) {
  Lines lines;
  const auto add = [&](const RowBatch& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      std::vector<ValueView> cells;
      for (const RowBatch::Field& field : rows.fields) cells.push_back(field.cells[row]);
      lines.push_back(row_text(cells));
    }
    return Status();
  };
  test::must(read_rows(test::must(open_table(db, name)), options, add, Cancellation()));
  return lines;
}

// "[old] > [new]", sorted.
inline Lines changes_of(const Db& db, std::string_view name, T from, T to) {
  Lines lines;
  const auto add = [&](const RowChange& change) {
    lines.push_back(row_text(change.before) + " > " + row_text(change.after));
    return Status();
  };
  test::must(changes_since(test::must(open_table(db.as_of(to), name)), from, add));
  std::ranges::sort(lines);
  return lines;
}

}  // namespace varve::table
