#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "cli/command.h"
#include "edn/form.h"
#include "query/rows.h"
#include "service/answer_forms.h"

// Results on standard output, in each format.
namespace varve::cli {

using service::count_form;
using service::Field;
using service::instant_form;
using service::record_form;
using service::text_or_nil;

enum class Format : std::uint8_t { kTable, kJson, kEdn, kCsv };

Result<Format> parse_format(std::string_view text);
Parameter format_option(Format& target);
// Whether the format can show a collection inside a collection.
constexpr bool nests(Format format) { return format == Format::kJson || format == Format::kEdn; }

// Prints rows as they come, in bounded memory.
class Printer {
 public:
  virtual ~Printer() = default;
  virtual Status row(std::span<const edn::Form> cells) = 0;
  // Shows the rows so far, though more may follow.
  virtual Status flush();
  // After a failure, leave this out, so that JSON and EDN do not pass for complete.
  virtual Status finish() { return flush(); }
};

// In JSON and EDN, the rows make one value of the header's shape.
std::unique_ptr<Printer> result_printer(Format format, query::Header header);
// In JSON and EDN, one array of maps.
std::unique_ptr<Printer> records_printer(Format format, std::vector<std::string> columns);
// In JSON and EDN, a map on each line.
std::unique_ptr<Printer> lines_printer(Format format, std::vector<std::string> columns);

// One map, or nil: a line for each key in a table, and one row in CSV.
Status print_map(Format format, const edn::Form& map);

Status print_record(Format format, std::vector<Field> fields);
// What a command did: a message for people, or the fields in any other format than a table.
Status print_outcome(Format format, std::string_view message, std::vector<Field> fields);

// A vector of strings.
template <typename Texts>
edn::Form texts_form(const Texts& texts) {
  std::vector<edn::Form> items;
  for (const std::string& text : texts) items.push_back(edn::Form::string(text));
  return edn::Form::vector(std::move(items));
}

}  // namespace varve::cli
