#include "transfer/import/concatenate.h"

#include <algorithm>
#include <array>

namespace varve::transfer {
namespace importer {
namespace {

using Sources = std::vector<std::unique_ptr<Source>>;

// The place of a column, or the number of columns.
std::size_t place_in(const SourceTable& table, const std::string& name) {
  const auto found = std::ranges::find(table.columns, name, &SourceColumn::name);
  return static_cast<std::size_t>(found - table.columns.begin());
}

void widen(SourceColumn& all, const SourceColumn& one) {
  using enum ValueType;
  constexpr std::array kNumbers = {kLong, kBigint, kBigdec, kDouble};
  all.has_gaps = all.has_gaps || one.has_gaps;
  all.longest = std::max(all.longest, one.longest);
  if (all.type == kNil) {
    std::tie(all.type, all.sql_type, all.many) = std::tie(one.type, one.sql_type, one.many);
  }
  if (one.type == kNil) return;
  if (one.sql_type != all.sql_type) all.sql_type.clear();
  if (one.many != all.many) std::tie(all.type, all.many) = std::pair(kString, false);
  if (one.type == all.type) return;
  const auto* wider =
      std::max(std::ranges::find(kNumbers, all.type), std::ranges::find(kNumbers, one.type));
  all.type = wider == kNumbers.end() ? kString : *wider;
}

SourceTable common_table(const Sources& parts) {
  SourceTable all{.name = parts[0]->table().name};
  const auto has_rows = [](const auto& part) { return part->table().rows > 0; };
  const bool any_rows = std::ranges::any_of(parts, has_rows);
  for (const auto& part : parts) {
    // Its columns would be empty in all the others' rows, and so be retracted.
    if (any_rows && !has_rows(part)) continue;
    for (const SourceColumn& column : part->table().columns) {
      if (place_in(all, column.name) == all.columns.size()) all.columns.push_back(column);
      widen(all.columns[place_in(all, column.name)], column);
    }
    for (const std::string& note : part->table().notes) {
      if (std::ranges::count(all.notes, note) == 0) all.notes.push_back(note);
    }
    all.rows += part->table().rows;
  }
  for (SourceColumn& column : all.columns) {
    column.has_gaps = column.has_gaps || std::ranges::any_of(parts, [&](const auto& part) {
                        return place_in(part->table(), column.name) == part->table().columns.size();
                      });
  }
  return all;
}

class Concatenation final : public Source {
 public:
  explicit Concatenation(Sources parts) : parts_(std::move(parts)), table_(common_table(parts_)) {}

  [[nodiscard]] const SourceTable& table() const override { return table_; }

  Status scan(std::span<const std::size_t> columns, const Visitor& visit) override {
    for (std::size_t part = 0; part < parts_.size(); ++part)
      VARVE_TRY(scan_part(part, columns, visit));
    return {};
  }

  [[nodiscard]] std::string place(std::uint64_t line, std::size_t column) const override {
    const Source& part = *parts_[line % parts_.size()];
    const std::size_t own = place_in(part.table(), table_.columns[column].name);
    if (own < part.table().columns.size()) return part.place(line / parts_.size(), own);
    return part.place(line / parts_.size(), 0) + ", which has no column " +
           table_.columns[column].name;
  }

 private:
  Status scan_part(std::size_t part, std::span<const std::size_t> columns, const Visitor& visit) {
    const SourceTable& table = parts_[part]->table();
    std::vector<std::size_t> asked;
    std::vector<std::size_t> gaps;  // places in `columns`
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::size_t own = place_in(table, table_.columns[columns[i]].name);
      own < table.columns.size() ? asked.push_back(own) : gaps.push_back(i);
    }
    return parts_[part]->scan(asked, [&](SourceRows& own) {
      SourceRows rows = std::move(own);
      for (const std::size_t gap : gaps) {
        rows.columns.emplace(rows.columns.begin() + static_cast<std::ptrdiff_t>(gap),
                             ValueType::kNil, std::vector<ValueType>(),
                             std::vector<std::int64_t>(rows.lines.size()), "");
      }
      for (std::uint64_t& line : rows.lines) line = line * parts_.size() + part;
      return visit(rows);
    });
  }

  Sources parts_;
  SourceTable table_;
};

Result<std::unique_ptr<Source>> open_all(const std::vector<Input>& inputs, WantedTypes wanted) {
  Sources parts;
  for (const Input& input : inputs) {
    VARVE_ASSIGN(parts.emplace_back(), input.open(wanted));
  }
  for (const SourceColumn& column : common_table(parts).columns) {
    if (column.type == ValueType::kNil) continue;
    wanted.existing[column.name] = {column.type, column.sql_type, column.many};
  }
  const auto differs = [&](const SourceColumn& column) {
    return column.type != ValueType::kNil &&
           wanted.existing[column.name] != ColumnType{column.type, column.sql_type, column.many};
  };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (std::ranges::none_of(parts[i]->table().columns, differs)) continue;
    VARVE_ASSIGN(parts[i], inputs[i].open(wanted));
  }
  return std::make_unique<Concatenation>(std::move(parts));
}

}  // namespace
}  // namespace importer

Input concatenate(std::vector<Input> parts) {
  if (parts.size() == 1) return std::move(parts[0]);
  return {parts[0].table,
          [parts](const WantedTypes& wanted) { return importer::open_all(parts, wanted); }};
}

}  // namespace varve::transfer
