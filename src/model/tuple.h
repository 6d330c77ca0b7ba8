#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/limits.h"
#include "model/value.h"

namespace varve {

// A tuple's text sorts as its items do, from the left, a prefix first. Items may be nil or tuples.
Value make_tuple_value(std::span<const ValueView> items);
Value tuple_of_values(std::span<const Value> items);
std::vector<Value> tuple_items(ValueView tuple);

// A tuple's items in turn. It copies no nested tuple, so code that recurses should use this: with
// tuple_items it would hold a copy for each level. Ownership: the tuple's text must outlive it.
class TupleReader {
 public:
  explicit TupleReader(ValueView tuple) : in_(tuple.text()) {}

  // Valid until the next call; nothing at the end.
  std::optional<ValueView> next();

 private:
  ByteReader in_;
  std::string unescaped_;
};

// Whether a tuple's text, which may be hostile, is what make_tuple_value makes of items that
// `accepts`, nested no deeper than `max_nesting`. That is asked only of items other than tuples.
bool is_tuple_of(ValueView tuple, bool (*accepts)(ValueView),
                 std::size_t max_nesting = Limits{}.max_nesting);

}  // namespace varve
