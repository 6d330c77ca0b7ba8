#pragma once

#include <string>

#include "base/error.h"
#include "edn/form.h"
#include "edn/text.h"

// What the parts of a query look like.
namespace varve::query {

using Forms = std::span<const edn::Form>;

inline bool is_symbol_with(const edn::Form& form, char first) {
  return form.is(edn::Kind::kSymbol) && form.text().starts_with(first);
}
inline bool is_variable(const edn::Form& form) { return is_symbol_with(form, '?'); }
inline bool is_source(const edn::Form& form) { return is_symbol_with(form, '$'); }
// A symbol that can name a function, rule or pull pattern.
inline bool is_name(const edn::Form& form) {
  return form.is(edn::Kind::kSymbol) && !is_variable(form) && !is_source(form) &&
         !form.is_symbol("_") && !form.is_symbol("...");
}
// (name ...). Queries that came as JSON have vectors for lists.
inline bool is_application(const edn::Form& form) {
  return form.is_sequence() && !form.items().empty() && is_name(form.items().front());
}

inline bool is_collection(const edn::Form& form) {
  return form.is_sequence() || form.is(edn::Kind::kSet);
}

// "`form` `complaint`", at the form's place.
inline std::unexpected<Error> bad_form(const edn::Form& form, std::string_view complaint,
                                       std::string remedy = {}) {
  return fail(Code::kInvalid, edn::excerpt(form).append(" ").append(complaint), place_of(form),
              std::move(remedy));
}

// Reading a list takes time that grows faster than its length, and no budget watches that.
inline Status check_length(Forms list, std::string_view what) {
  constexpr std::size_t kLongest = 4096;
  if (list.size() <= kLongest) return {};
  return fail(Code::kLimit,
              std::string(what)
                  .append(" can have at most ")
                  .append(std::to_string(kLongest))
                  .append(" elements"),
              place_of(list[kLongest]), "ask for less at a time");
}

// Gives an error without a place that of `form`.
template <typename V>
Result<V> placed(Result<V> result, const edn::Form& form) {
  if (!result && result.error().place.empty()) result.error().place = place_of(form);
  return result;
}

}  // namespace varve::query
