#include "transfer/import/foreign.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/escape.h"
#include "transfer/files/names.h"

namespace varve::transfer {
namespace foreign {
namespace {

constexpr std::size_t kChunkRows = 4096;
constexpr std::size_t kChunkBytes = kMiB;

class TableSource final : public Source {
 public:
  TableSource(std::shared_ptr<const ForeignTable> from, SourceTable declared)
      : from_(std::move(from)), table_(std::move(declared)) {}

  // Reads every cell to settle the types, and again as long as that changes one.
  Status settle(const WantedTypes& wanted, const ForeignOptions& options);

  [[nodiscard]] const SourceTable& table() const override { return table_; }
  Status scan(std::span<const std::size_t> columns, const Visitor& visit) override;
  [[nodiscard]] std::string place(std::uint64_t line, std::size_t column) const override {
    return fmt::format("{}, row {}, column {} ({})", from_->place, line, column + 1,
                       from_->columns[column].name);
  }

 private:
  struct Trial {
    CellReading reading;
    std::vector<ColumnType> fallbacks;  // the next is last
    std::string surprise;               // the first cell that did not fit, and where
    std::optional<Error> rounded;       // of the first cell that lost precision
    bool has_values = false;
  };

  void begin_trials(const WantedTypes& wanted);
  Status survey(const ForeignOptions& options);
  Status try_cell(const ForeignCell& cell, std::size_t column);
  Status conclude(std::size_t column, const ForeignOptions& options);

  std::shared_ptr<const ForeignTable> from_;
  SourceTable table_;
  std::vector<Trial> trials_;
  bool settled_ = false;
  Column scratch_;
};

void TableSource::begin_trials(const WantedTypes& wanted) {
  for (std::size_t column = 0; column < table_.columns.size(); ++column) {
    const ForeignColumn& declared = from_->columns[column];
    Trial trial{{declared.types[0], declared.scale},
                {declared.types.rbegin(), declared.types.rend() - 1}};
    for (const auto* types : {&wanted.existing, &wanted.forced}) {
      if (const auto found = types->find(table_.columns[column].name); found != types->end()) {
        trial = {{found->second, declared.scale, true}};
      }
    }
    trials_.push_back(std::move(trial));
  }
}

Status TableSource::try_cell(const ForeignCell& cell, std::size_t column) {
  Trial& trial = trials_[column];
  scratch_.clear();
  const Fit fit = read_cell(cell, trial.reading, scratch_);
  // A time that is too fine is still a time, but a number has exact types to fall back on.
  const bool rounds = fit == Fit::kRounded &&
                      (trial.reading.type.type == ValueType::kInstant || trial.fallbacks.empty());
  if (fit == Fit::kExact || rounds) {
    SourceColumn& seen = table_.columns[column];
    (scratch_[0].is_nil() ? seen.has_gaps : trial.has_values) = true;
    seen.longest = std::max(seen.longest, scratch_.text_bytes());
    if (!rounds || trial.rounded) return {};
    trial.rounded = Error{Code::kInvalid,
                          fmt::format("{} is more precise than the type {}", show_cell(cell),
                                      column_type_name(trial.reading.type)),
                          place(table_.rows, column),
                          fmt::format("allow that with --lose-precision, or keep every digit with "
                                      "--type {}.{}=text",
                                      table_.name, seen.name)};
    return {};
  }
  if (trial.fallbacks.empty()) {
    return fail(
        Code::kInvalid,
        fmt::format("{} is not of type {}", show_cell(cell), column_type_name(trial.reading.type)),
        place(table_.rows, column), "correct it, or give a new column another --type");
  }
  if (trial.surprise.empty())
    trial.surprise = fmt::format("row {} has {}", table_.rows, show_cell(cell));
  trial.reading.type = trial.fallbacks.back();
  trial.fallbacks.pop_back();
  trial.rounded.reset();
  settled_ = false;
  return try_cell(cell, column);
}

Status TableSource::survey(const ForeignOptions& options) {
  std::vector<std::size_t> all(table_.columns.size());
  std::iota(all.begin(), all.end(), 0);
  table_.rows = 0;
  settled_ = true;
  return from_->read(all, [&](std::span<const ForeignCell> cells) -> Status {
    if (table_.rows++ % kChunkRows == 0 && options.progress)
      VARVE_TRY(options.progress(table_.name));
    for (const std::size_t column : all) VARVE_TRY(try_cell(cells[column], column));
    return {};
  });
}

Status TableSource::conclude(std::size_t column, const ForeignOptions& options) {
  const Trial& trial = trials_[column];
  const ColumnType& type = trial.reading.type;
  SourceColumn& settled = table_.columns[column];
  const bool typeless = from_->columns[column].typeless;
  if (trial.has_values || !typeless || trial.reading.parses_text) {
    std::tie(settled.type, settled.sql_type, settled.many) =
        std::tie(type.type, type.sql_type, type.many);
  }
  if (!trial.surprise.empty() && !typeless) {
    table_.notes.push_back(
        fmt::format("{} is of type {}, not {}: {}", settled.name, column_type_name(type),
                    column_type_name(from_->columns[column].types[0]), trial.surprise));
  }
  if (!trial.rounded) return {};
  if (!options.lose_precision) return std::unexpected(*trial.rounded);
  table_.notes.push_back(fmt::format("{} loses precision: {}", settled.name, trial.rounded->cause));
  return {};
}

Status TableSource::settle(const WantedTypes& wanted, const ForeignOptions& options) {
  begin_trials(wanted);
  while (!settled_) VARVE_TRY(survey(options));
  for (std::size_t column = 0; column < trials_.size(); ++column) {
    VARVE_TRY(conclude(column, options));
  }
  return {};
}

Status TableSource::scan(std::span<const std::size_t> columns, const Visitor& visit) {
  SourceRows rows{std::vector<Column>(columns.size())};
  std::uint64_t line = 0;
  std::size_t bytes = 0;
  const auto flush = [&]() -> Status {
    if (!rows.lines.empty()) VARVE_TRY(visit(rows));
    rows = {std::vector<Column>(columns.size())};
    bytes = 0;
    return {};
  };
  VARVE_TRY(from_->read(columns, [&](std::span<const ForeignCell> cells) -> Status {
    rows.lines.push_back(++line);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      bytes += sizeof(std::int64_t) + cells[i].bytes.size();
      if (read_cell(cells[i], trials_[columns[i]].reading, rows.columns[i]) != Fit::kNone) continue;
      return fail(Code::kConflict, "it changed while it was being read", place(line, columns[i]));
    }
    return rows.lines.size() < kChunkRows && bytes < kChunkBytes ? Status() : flush();
  }));
  return flush();
}

std::vector<std::size_t> places_of(const ForeignTable& table, std::span<const std::string> names) {
  std::vector<std::size_t> places;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(table.columns, name, &ForeignColumn::name);
    places.push_back(static_cast<std::size_t>(found - table.columns.begin()));
  }
  return places;
}

// Says in Varve's names what the tables declare.
class Translation {
 public:
  explicit Translation(std::vector<ForeignTable>& tables) : tables_(tables) {
    for (const ForeignTable& table : tables) {
      const std::string name = snake_case(table.name);
      const bool reserved = name.empty() || name == "db" || name == "varve";
      names_.push_back(reserved ? name + " table" : name);
    }
    names_ = column_names(names_);
  }

  SourceTable declared(std::size_t which);

 private:
  void add_reference(ForeignTable& from, const ForeignReference& reference, SourceTable& to) const;

  std::vector<ForeignTable>& tables_;
  std::vector<std::string> names_;
};

void Translation::add_reference(ForeignTable& from, const ForeignReference& reference,
                                SourceTable& to) const {
  const std::string what = fmt::format("the reference from {} to {}",
                                       fmt::join(reference.columns, ", "), reference.table);
  const auto target = std::ranges::find(tables_, reference.table, &ForeignTable::name);
  if (target == tables_.end()) return from.leave_out(what + "; there is no such table");
  const auto& targets = reference.targets.empty() ? target->key : reference.targets;
  if (targets.size() != reference.columns.size() ||
      !std::ranges::is_permutation(targets, target->key)) {
    return from.leave_out(what + "; it is not to the primary key");
  }
  const std::vector<std::size_t> places = places_of(from, reference.columns);
  SourceReference added{.table = names_[target - tables_.begin()]};
  for (const std::string& part : target->key) {
    added.columns.push_back(places[std::ranges::find(targets, part) - targets.begin()]);
  }
  if (reference.on_delete == "CASCADE") added.on_delete = OnDelete::kCascade;
  if (reference.on_delete == "SET NULL") added.on_delete = OnDelete::kNullify;
  if (reference.on_delete == "SET DEFAULT") {
    from.leave_out("ON DELETE SET DEFAULT of " + what + "; it restricts instead");
  }
  to.references.push_back(std::move(added));
}

SourceTable Translation::declared(std::size_t which) {
  ForeignTable& from = tables_[which];
  SourceTable to{.name = names_[which], .key = places_of(from, from.key)};
  const auto note_renaming = [&](const std::string& old, const std::string& name) {
    if (name != snake_case(old))
      from.notes.push_back(fmt::format("{} is named {}", sql_name(old), name));
  };
  note_renaming(from.name, to.name);
  std::vector<std::string> headings;
  for (const ForeignColumn& column : from.columns) headings.push_back(column.name);
  for (std::string& name : column_names(headings)) {
    const ForeignColumn& column = from.columns[to.columns.size()];
    note_renaming(column.name, name);
    to.columns.push_back(
        {.name = std::move(name), .has_gaps = false, .longest = 0, .required = column.required});
  }
  for (const auto& unique : from.uniques) to.uniques.push_back(places_of(from, unique));
  for (const ForeignReference& reference : from.references) add_reference(from, reference, to);
  to.notes = from.notes;
  return to;
}

}  // namespace
}  // namespace foreign

void ForeignTable::leave_out(std::string_view what) {
  notes.push_back(fmt::format("not carried over: {}", what));
}

std::vector<Input> inputs_of(std::vector<ForeignTable> tables, const ForeignOptions& options) {
  foreign::Translation translation(tables);
  std::vector<Input> inputs;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    const SourceTable declared = translation.declared(i);
    const auto open = [from = std::make_shared<const ForeignTable>(tables[i]), declared,
                       options](const WantedTypes& wanted) -> Result<std::unique_ptr<Source>> {
      auto source = std::make_unique<foreign::TableSource>(from, declared);
      VARVE_TRY(source->settle(wanted, options));
      return source;
    };
    inputs.push_back({declared.name, open});
  }
  return inputs;
}

std::string sql_list(std::span<const std::string> expressions, ForeignTable::Places columns) {
  std::vector<std::string_view> chosen;
  for (const std::size_t column : columns) chosen.push_back(expressions[column]);
  return chosen.empty() ? "1" : fmt::format("{}", fmt::join(chosen, ", "));
}

}  // namespace varve::transfer
