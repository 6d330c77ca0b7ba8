#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "edn/form.h"

namespace varve::table {
struct Table;
}

// Parts of answers that the command line and HTTP spell alike.
namespace varve::service {

struct Field {
  std::string name;
  edn::Form value;
};

// A map from keywords, in the fields' order.
edn::Form record_form(std::vector<Field> fields);
edn::Form count_form(std::uint64_t count);
edn::Form instant_form(std::optional<Millis> instant);
edn::Form text_or_nil(std::string_view text);

// The names of the key's columns.
edn::Form key_columns_form(const table::Table& table);
// A record for each column.
edn::Form columns_form(const table::Table& table);

}  // namespace varve::service
