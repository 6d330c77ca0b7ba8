#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/column.h"
#include "transfer/column_type.h"
#include "transfer/files/dates.h"
#include "transfer/files/json_parser.h"
#include "transfer/files/numbers.h"
#include "transfer/files/records.h"

namespace varve::transfer::files {

// How the cells of one column are read.
struct Reading {
  ColumnType type;
  char decimal_mark = '.';
  DateOrder date_order = DateOrder::kDmy;
  std::string_view currency;  // the one symbol that numbers may carry
  bool null_words = true;     // NA and the like are missing values, except as text
  bool rearm = true;          // '=1+1 is =1+1
  // The user asked for the type, so zeros and parts of a millisecond may go, and numbers be dates.
  bool forced = false;
};

class Converter {
 public:
  explicit Converter(std::size_t max_nesting) : json_(max_nesting) {}

  // Makes `out` the cells' values, or returns the place of the first that is not of the type.
  std::optional<std::size_t> convert(const Reading& reading, std::span<const Cell> cells,
                                     Column& out);

 private:
  // These give nothing for a misfit. A value's text lasts until the next call.
  std::optional<ValueView> value(const Reading& reading, Cell cell);
  std::optional<ValueView> scalar(const Reading& reading, Cell cell);
  std::optional<ValueView> text(const Reading& reading, Cell cell);
  std::optional<ValueView> number(const Reading& reading, Cell cell);
  std::optional<ValueView> set(const Reading& reading, std::string_view array);
  std::optional<ValueView> tuple(std::string_view array);
  std::optional<ValueView> held(ValueType type, std::optional<std::string> bytes);
  ValueView decimal(ValueType type, bool negative, std::string_view digits, int scale);
  ValueView held_tuple(const std::vector<Value>& items);
  // Copies, since parsing an item's own JSON would end the views.
  std::optional<std::vector<std::pair<std::string, Cell::Kind>>> items_of(std::string_view array);

  JsonParser json_;
  Number number_;
  std::string held_;
};

}  // namespace varve::transfer::files
