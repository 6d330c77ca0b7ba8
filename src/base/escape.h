#pragma once

#include <string>
#include <string_view>

// Spelling any text within a URL or an SQL statement.
namespace varve {

// Keeps ASCII letters, digits and `kept`, and writes any other byte as `mark` and two hex digits.
std::string percent_encode(std::string_view text, std::string_view kept, char mark = '%');
// A malformed escape stays as it is. A plus sign becomes `plus`, which is a space in a query.
std::string percent_decode(std::string_view text, char plus = '+');

// A name as an SQL identifier, in double quotes.
std::string sql_name(std::string_view name);

}  // namespace varve
