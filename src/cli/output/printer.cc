#include "cli/output/printer.h"

#include <array>

#include "cli/output/cells.h"
#include "cli/output/output.h"
#include "cli/output/table.h"
#include "cli/text.h"
#include "edn/json.h"
#include "edn/text.h"

namespace varve::cli {
namespace {

using edn::Form;

std::string render(Format format, const Form& form) {
  return format == Format::kJson ? edn::to_json(form) : edn::print(form);
}

std::string key_name(const Form& key) {
  return key.is(edn::Kind::kKeyword) ? key.text() : cell_text(key);
}

query::Header keyed_header(std::vector<std::string> columns) {
  query::Header header{.columns = std::move(columns)};
  for (const std::string& column : header.columns) header.keys.push_back(Form::keyword(column));
  return header;
}

Form row_item(const query::Header& header, std::span<const Form> cells) {
  if (header.shape == query::Shape::kCollection || header.shape == query::Shape::kScalar) {
    return cells.front();
  }
  if (header.keys.empty()) return Form::vector({cells.begin(), cells.end()});
  std::vector<Form> entries;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    entries.push_back(header.keys[i]);
    entries.push_back(cells[i]);
  }
  return Form::map(std::move(entries));
}

// What stands around and between items.
struct Frame {
  std::string_view first;
  std::string_view later;
  std::string_view after_each;
  std::string_view end;
  std::string_view if_empty;
};
constexpr Frame kLinesFrame{.after_each = "\n"};

Frame result_frame(Format format, query::Shape shape) {
  const bool json = format == Format::kJson;
  if (shape == query::Shape::kTuple || shape == query::Shape::kScalar) {
    return {.end = "\n", .if_empty = json ? "null\n" : "nil\n"};
  }
  return {.first = "[", .later = json ? "," : "\n ", .end = "]\n", .if_empty = "[]\n"};
}

class FormPrinter final : public Printer {
 public:
  FormPrinter(Format format, query::Header header, Frame frame)
      : format_(format), header_(std::move(header)), frame_(frame) {}

  Status row(std::span<const Form> cells) override {
    std::string text(std::exchange(started_, true) ? frame_.later : frame_.first);
    text.append(render(format_, row_item(header_, cells))).append(frame_.after_each);
    return write_out(text);
  }

  Status finish() override {
    VARVE_TRY(write_out(started_ ? frame_.end : frame_.if_empty));
    return flush();
  }

 private:
  Format format_;
  query::Header header_;
  Frame frame_;
  bool started_ = false;
};

class CsvPrinter final : public Printer {
 public:
  explicit CsvPrinter(const std::vector<std::string>& columns) {
    for (const std::string& column : columns) heading_.push_back(Form::string(column));
  }

  Status row(std::span<const Form> cells) override {
    VARVE_TRY(start());
    return line(cells);
  }

  Status finish() override {
    VARVE_TRY(start());
    return flush();
  }

 private:
  Status start() { return heading_.empty() ? Status() : line(std::exchange(heading_, {})); }

  static Status line(std::span<const Form> cells) {
    std::string text;
    for (const Form& cell : cells) text.append(csv_field(cell)).push_back(',');
    text.back() = '\n';
    // Readers skip an empty line.
    return write_out(text.size() == 1 ? "\"\"\n" : text);
  }

  std::vector<Form> heading_;  // empty once it is printed
};

std::unique_ptr<Printer> framed_printer(Format format, query::Header header, Frame frame) {
  if (nests(format)) return std::make_unique<FormPrinter>(format, std::move(header), frame);
  for (std::size_t i = 0; i < header.keys.size(); ++i) header.columns[i] = key_name(header.keys[i]);
  if (format == Format::kCsv) return std::make_unique<CsvPrinter>(header.columns);
  return table_printer(header.columns);
}

}  // namespace

Result<Format> parse_format(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "table") return Format::kTable;
  if (name == "json") return Format::kJson;
  if (name == "edn") return Format::kEdn;
  if (name == "csv") return Format::kCsv;
  return fail(Code::kInvalid, quote(text) + " is not a format", {}, "use table, json, edn or csv");
}

Parameter format_option(Format& target) {
  return {"--format", "FORMAT", "table (the default), json, edn or csv",
          into(target, parse_format)};
}

Status Printer::flush() { return flush_out(); }

std::unique_ptr<Printer> result_printer(Format format, query::Header header) {
  const Frame frame = result_frame(format, header.shape);
  return framed_printer(format, std::move(header), frame);
}

std::unique_ptr<Printer> records_printer(Format format, std::vector<std::string> columns) {
  return result_printer(format, keyed_header(std::move(columns)));
}

std::unique_ptr<Printer> lines_printer(Format format, std::vector<std::string> columns) {
  return framed_printer(format, keyed_header(std::move(columns)), kLinesFrame);
}

Status print_map(Format format, const Form& map) {
  if (nests(format)) return write_out(render(format, map) + '\n');
  std::vector<std::string> names;
  std::vector<Form> values;
  for (std::size_t i = 0; i + 1 < map.items().size(); i += 2) {
    names.push_back(key_name(map.items()[i]));
    values.push_back(map.items()[i + 1]);
  }
  if (format == Format::kCsv) return values.empty() ? Status() : CsvPrinter(names).row(values);
  const auto table = table_printer({"name", "value"});
  for (std::size_t i = 0; i < names.size(); ++i) {
    VARVE_TRY(table->row(std::array{Form::string(names[i]), values[i]}));
  }
  return table->finish();
}

Status print_record(Format format, std::vector<Field> fields) {
  return print_map(format, record_form(std::move(fields)));
}

Status print_outcome(Format format, std::string_view message, std::vector<Field> fields) {
  if (format != Format::kTable) return print_record(format, std::move(fields));
  tell(message);
  return {};
}

}  // namespace varve::cli
