#include "transfer/files/file.h"

#include <fmt/core.h>

#include <algorithm>

#include "transfer/files/csv_file.h"
#include "transfer/files/inference.h"
#include "transfer/files/json_file.h"
#include "transfer/files/names.h"

namespace varve::transfer::files {
namespace {

// At most how long a value's text is, if the cell's is `longest`.
std::size_t stored_bound(const ColumnType& type, std::size_t longest) {
  constexpr std::size_t kMostGrowth = 6;  // "1," as an item of a tuple, or an escaped character
  constexpr std::size_t kDecimalOverhead = 8;
  const bool rewritten =
      type.many || type.type == ValueType::kTuple || type.sql_type.starts_with("json");
  return (rewritten ? kMostGrowth * longest : longest) + kDecimalOverhead;
}

const ColumnType* type_in(const std::map<std::string, ColumnType>& types, const std::string& name) {
  const auto found = types.find(name);
  return found != types.end() && found->second.type != ValueType::kNil ? &found->second : nullptr;
}

class FileSource final : public Source {
 public:
  FileSource(std::unique_ptr<Input> input, FileOptions options)
      : options_(std::move(options)),
        file_{.input = std::move(input),
              .encoding = options_.encoding,
              .max_row_bytes = std::min(options_.limits.max_transaction_bytes, kGiB)},
        converter_(options_.limits.max_nesting) {}

  Status open(const std::string& path, const Settings& settings) {
    table_.name = table_name_of(path);
    VARVE_ASSIGN(records_, open_records(path, settings));
    JsonParser json(options_.limits.max_nesting);
    VARVE_ASSIGN(const std::vector<Survey> surveys, survey({.ways = allowed_ways(settings),
                                                            .null_words = options_.nulls.empty(),
                                                            .rearm = !options_.raw,
                                                            .json = &json}));
    table_.notes = file_.notes;
    const Habits habits(surveys, records_->delimiter());
    std::vector<std::size_t> unproven;
    for (std::size_t field = 0; field < surveys.size(); ++field) {
      // Delimiters at the ends of lines make columns that have neither name nor values.
      if (surveys[field].present == 0 && records_->headings()[field].empty()) continue;
      VARVE_ASSIGN(const bool proven, add_column(field, surveys[field], habits));
      if (!proven) unproven.push_back(columns_.size() - 1);
    }
    return unproven.empty() ? Status() : scan(unproven, [](SourceRows&) { return Status(); });
  }

  [[nodiscard]] const SourceTable& table() const override { return table_; }

  Status scan(std::span<const std::size_t> columns, const Visitor& visit) override {
    SourceRows rows;
    return records_->read([&](Block& block) -> Status {
      rows.columns.resize(columns.size());
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const FileColumn& column = columns_[columns[i]];
        const std::span<const Cell> cells = cells_of(block, column.field);

        if (const auto row = converter_.convert(column.reading, cells, rows.columns[i])) {
          return wrong_type(column, cells[*row].text, block.lines()[*row]);
        }
      }
      rows.lines.assign(block.lines().begin(), block.lines().end());
      return visit(rows);
    });
  }

  [[nodiscard]] std::string place(std::uint64_t line, std::size_t column) const override {
    return columns_.empty() ? row_place(line) : field_place(line, columns_[column].field);
  }

 private:
  struct FileColumn {
    std::size_t field = 0;
    Reading reading;
  };

  Result<std::unique_ptr<RecordFile>> open_records(const std::string& path,
                                                   const Settings& settings) {
    const Format format = settings.format.value_or(format_of_name(path).value_or(Format::kCsv));
    bool json = format == Format::kJson || format == Format::kJsonLines;
    if (!settings.format) {
      VARVE_ASSIGN(const bool content, starts_like_json(file_, json));
      if (content != json && format_of_name(path)) {
        file_.notes.push_back(
            fmt::format("read as {}, whatever its name says", content ? "JSON" : "delimited text"));
      }
      json = content;
    }
    return json ? open_json(file_, format, options_) : open_csv(file_, settings);
  }

  [[nodiscard]] unsigned allowed_ways(const Settings& settings) const {
    const unsigned usual_marks = records_->delimiter() == 0 ? way::kPoint : way::kNumber;
    return (settings.decimal_mark ? way::of(*settings.decimal_mark) : usual_marks) |
           (settings.date_order ? way::of(*settings.date_order) : way::kDate) | way::kBoolean |
           way::kUuid | way::kJson;
  }

  [[nodiscard]] std::optional<ColumnType> declared_type(std::size_t field) const {
    const ColumnType* type = type_in(options_.forced, names_[field]);
    if (type == nullptr) type = type_in(options_.existing, names_[field]);
    return type != nullptr ? std::optional(*type) : std::nullopt;
  }

  // A key that JSON brings late may collide with an earlier one, which then gets another name and
  // perhaps another declared type. A second reading knows all the names from the start.
  Result<std::vector<Survey>> survey(const SurveyRules& rules) {
    VARVE_ASSIGN(std::vector<Survey> surveys, survey_once(rules));
    for (std::size_t field = 0; field < surveys.size(); ++field) {
      if (surveys[field].declared != declared_type(field)) return survey_once(rules);
    }
    return surveys;
  }

  Result<std::vector<Survey>> survey_once(const SurveyRules& rules) {
    std::vector<Survey> surveys;
    const auto meet_new_fields = [&] {
      if (surveys.size() == records_->headings().size()) return;
      names_ = column_names(records_->headings());
      while (surveys.size() < names_.size()) {
        surveys.emplace_back(rules, declared_type(surveys.size()));
      }
    };
    table_.rows = 0;
    meet_new_fields();
    VARVE_TRY(records_->read([&](Block& block) {
      meet_new_fields();
      for (std::size_t field = 0; field < surveys.size(); ++field)
        surveys[field].add(cells_of(block, field), block.lines());
      table_.rows += block.lines().size();
      return Status();
    }));
    return surveys;
  }

  // False if its cells have yet to be checked against its type.
  Result<bool> add_column(std::size_t field, const Survey& survey, const Habits& habits) {
    const std::string& name = names_[field];
    if (survey.longest > options_.limits.max_value_bytes) {
      return fail(Code::kLimit,
                  fmt::format("the cell has {} bytes, and a value may have {}", survey.longest,
                              options_.limits.max_value_bytes),
                  field_place(survey.longest_line, field),
                  "shorten it, or raise --max-value-bytes");
    }
    auto found = infer(survey, habits, name, *records_);
    if (!found)
      return fail(Code::kInvalid, found.error().cause,
                  field_place(found.error().example.line, field), found.error().remedy);
    Reading& reading = found->reading;
    reading.null_words = options_.nulls.empty();
    reading.rearm = !options_.raw;
    reading.forced = type_in(options_.forced, name) != nullptr;
    table_.columns.push_back({.name = name,
                              .type = reading.type.type,
                              .sql_type = reading.type.sql_type,
                              .many = reading.type.many,
                              .has_gaps = found->has_gaps || survey.present < table_.rows});
    table_.columns.back().longest = stored_bound(reading.type, survey.longest);
    const std::string& heading = records_->headings()[field];
    if (!heading.empty() && snake_case(heading) != name) {
      table_.notes.push_back(
          fmt::format("column {}, headed {}, is named {}", field + 1, shown(heading), name));
    }
    table_.notes.insert(table_.notes.end(), found->notes.begin(), found->notes.end());
    columns_.push_back({field, std::move(reading)});
    return !found->unproven;
  }

  std::span<const Cell> cells_of(Block& block, std::size_t field) const {
    const std::span<Cell> cells = block.cells(field);
    for (const std::string& null : options_.nulls) {
      for (Cell& cell : cells) {
        if (cell.text == null && cell.kind != Cell::Kind::kQuoted) cell = {};
      }
    }
    return cells;
  }

  [[nodiscard]] std::string row_place(std::uint64_t line) const {
    return fmt::format("{}, {}", file_.input->name(), records_->where(line));
  }

  [[nodiscard]] std::string field_place(std::uint64_t line, std::size_t field) const {
    const std::string row = row_place(line);
    if (records_->delimiter() == 0)
      return fmt::format("{}, key {}", row, shown(records_->headings()[field]));
    return fmt::format("{}, column {} ({})", row, field + 1, names_[field]);
  }

  [[nodiscard]] std::unexpected<Error> wrong_type(const FileColumn& column, std::string_view text,
                                                  std::uint64_t line) const {
    const Reading& reading = column.reading;
    const std::string type = column_type_name(reading.type);
    Reading lenient = reading;
    lenient.forced = true;
    Column ignored;
    const Cell cell{text, Cell::Kind::kBare};
    const bool on_request =
        !Converter(options_.limits.max_nesting).convert(lenient, {&cell, 1}, ignored);
    return fail(
        Code::kInvalid,
        fmt::format("{} {} of type {}, {}", shown(text), on_request ? "is not exactly" : "is not",
                    type, reading.forced ? "which --type asks for" : "which the column has"),
        field_place(line, column.field),
        on_request ? fmt::format("correct it, or have it converted with --type {}={}",
                                 names_[column.field], type)
                   : "correct it, or give --null if it means no value");
  }

  FileOptions options_;
  TextFile file_;
  std::unique_ptr<RecordFile> records_;
  Converter converter_;
  std::vector<std::string> names_;  // of the fields
  std::vector<FileColumn> columns_;
  SourceTable table_;
};

}  // namespace
}  // namespace varve::transfer::files

namespace varve::transfer {

Result<std::unique_ptr<Source>> open_file(const std::string& path, FileOptions options) {
  VARVE_ASSIGN(const files::Settings settings, files::parse_settings(options));
  VARVE_ASSIGN(auto input, files::Input::open(path, options.progress));
  auto source = std::make_unique<files::FileSource>(std::move(input), std::move(options));
  VARVE_TRY(source->open(path, settings));
  return source;
}

}  // namespace varve::transfer
