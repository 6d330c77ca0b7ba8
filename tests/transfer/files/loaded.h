#pragma once

#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "edn/json.h"
#include "model/convert.h"
#include "support/expect.h"
#include "support/temp_folder.h"
#include "transfer/files/file.h"

namespace varve::test {

// All that a file gives, as text that a test can compare.
struct Loaded {
  std::string columns;            // "id:long name:string"
  std::vector<std::string> rows;  // cells as JSON, with spaces between
  std::string notes;
  std::vector<std::uint64_t> lines;
};

inline void save_file(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

// Also checks what the source promises of its cells.
inline Result<Loaded> load_source(transfer::Source& source) {
  const transfer::SourceTable& table = source.table();
  Loaded loaded;
  for (const transfer::SourceColumn& column : table.columns) {
    loaded.columns += (loaded.columns.empty() ? "" : " ") + column.name + ":" +
                      transfer::column_type_name({column.type, column.sql_type, column.many});
  }
  for (const std::string& note : table.notes) loaded.notes += note + "\n";
  std::vector<std::size_t> all(table.columns.size());
  std::iota(all.begin(), all.end(), 0);
  VARVE_TRY(source.scan(all, [&](transfer::SourceRows& rows) {
    for (std::size_t row = 0; row < rows.lines.size(); ++row) {
      std::string& text = loaded.rows.emplace_back();
      for (const std::size_t at : all) {
        const transfer::SourceColumn& column = table.columns[at];
        const ValueView cell = rows.columns[at][row];
        EXPECT_TRUE(cell.is_nil() ? column.has_gaps
                                  : cell.type() == (column.many ? ValueType::kTuple : column.type))
            << column.name;
        EXPECT_LE(is_text(cell.type()) ? cell.text().size() : 0, column.longest) << column.name;
        text += (at == 0 ? "" : " ") + edn::to_json(to_form(cell));
      }
      loaded.lines.push_back(rows.lines[row]);
    }
    return Status();
  }));
  EXPECT_EQ(loaded.rows.size(), table.rows);
  return loaded;
}

// Only opening may fail.
inline Result<Loaded> load(std::string_view bytes, transfer::FileOptions options = {},
                           const std::string& name = "t.csv") {
  const TempFolder folder;
  save_file(folder.path(name), bytes);
  VARVE_ASSIGN(const auto source, transfer::open_file(folder.path(name), std::move(options)));
  return must(load_source(*source));
}

// The columns, then each row, with " | " between.
inline std::string table_text(std::string_view bytes, transfer::FileOptions options = {},
                              const std::string& name = "t.csv") {
  const Loaded loaded = must(load(bytes, std::move(options), name));
  std::string text = loaded.columns;
  for (const std::string& row : loaded.rows) text += " | " + row;
  return text;
}

inline testing::AssertionResult noted(std::string_view bytes, std::string_view text) {
  const std::string notes = must(load(bytes)).notes;
  return notes.contains(text) ? testing::AssertionSuccess() : testing::AssertionFailure() << notes;
}

inline testing::AssertionResult refused(std::string_view bytes, std::string_view text,
                                        transfer::FileOptions options = {}) {
  return fails_with(load(bytes, std::move(options)), Code::kInvalid, text);
}

}  // namespace varve::test
