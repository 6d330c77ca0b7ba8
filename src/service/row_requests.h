#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "service/typed_query.h"
#include "table/view.h"

// Rows as maps by column name. In JSON they are as read_json gave them.
namespace varve::service {

// The cells of a table's key, from the text of a URL: a JSON array if it has several columns.
Result<std::vector<Value>> read_row_key(const table::TableView& view, std::string_view text,
                                        const Limits& limits);

struct FoundRow {
  EntityId entity{};
  std::vector<Column> cells;  // one in each of the table's columns
};

// Code::kNotFound if there is none.
Result<FoundRow> read_row(const table::TableView& view, std::span<const Value> key);

// Gathers changes to a table's rows into the batch of one transaction; see tx/row_edits.h.
// Ownership: the view and the limits must outlive it.
class RowEdits {
 public:
  enum class Omitted : std::uint8_t { kKept, kCleared };

  RowEdits(const table::TableView& view, Notation notation, const Limits& limits)
      : view_(view), notation_(notation), limits_(limits) {}

  // With a `key`, the row need not have one, and must not have another.
  Status upsert(const edn::Form& row, Omitted omitted, std::span<const Value> key = {});
  // An array if it has several columns.
  Status remove(const edn::Form& key);
  void remove(std::span<const Value> key);

  [[nodiscard]] Result<RowBatch> finish() const;

 private:
  struct Edit {
    std::map<std::size_t, Value> cells;  // by place in the table
    ValueView mark;                      // nil if the other columns stay as they are
  };

  const table::TableView& view_;
  Notation notation_;
  const Limits& limits_;
  std::vector<Edit> edits_;
};

// Whether the column's text is JSON, which a row in JSON has as it is.
bool holds_json(const table::TableColumn& column);

}  // namespace varve::service
