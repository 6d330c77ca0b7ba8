#include "differential/reference/values.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <map>

namespace varve::reference {
namespace {

bool is_decimal(const Form& v) { return v.is_tagged("bigint") || v.is_tagged("bigdec"); }
bool is_number(const Form& v) { return v.is(Kind::kLong) || v.is(Kind::kDouble) || is_decimal(v); }

// Wide enough to tell apart every number that the generator makes.
long double number(const Form& v) {
  if (is_decimal(v)) return std::stold(v.inner().text());
  if (v.is(Kind::kLong)) return static_cast<long double>(v.as_long());
  return v.as_double();
}

Form real(long double n) { return Form::real(static_cast<double>(n)); }

// Longs stay longs, unless the result has a fraction.
template <typename Operator>
Form arithmetic(const Form& a, const Form& b, Operator op) {
  const long double result = op(number(a), number(b));
  const bool whole = a.is(Kind::kLong) && b.is(Kind::kLong) && result == std::trunc(result);
  return whole ? Form::integer(static_cast<std::int64_t>(result)) : real(result);
}

Form chain(const Forms& args, bool (*holds)(std::partial_ordering)) {
  for (std::size_t i = 1; i < args.size(); ++i) {
    if (!holds(compare(args[i - 1], args[i]))) return Form::boolean(false);
  }
  return Form::boolean(true);
}

Form concatenate(const Forms& args) {
  std::string text;
  for (const Form& v : args) text += v.is(Kind::kLong) ? std::to_string(v.as_long()) : v.text();
  return Form::string(text);
}

Form upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return Form::string(text);
}

Form integer(std::size_t n) { return Form::integer(static_cast<std::int64_t>(n)); }

long double mean(const Forms& values) {
  long double sum = 0;
  for (const Form& v : values) sum += number(v);
  return sum / static_cast<long double>(values.size());
}

long double variance(const Forms& values) {
  const long double middle = mean(values);
  long double sum = 0;
  for (const Form& v : values) sum += (number(v) - middle) * (number(v) - middle);
  return sum / static_cast<long double>(values.size());
}

}  // namespace

bool sorts_before(const Form& a, const Form& b) {
  if (is_decimal(a) && is_decimal(b)) return number(a) < number(b);
  if (a.is(Kind::kVector) && b.is(Kind::kVector)) {
    return std::ranges::lexicographical_compare(a.items(), b.items(), sorts_before);
  }
  return a < b;
}

std::partial_ordering compare(const Form& a, const Form& b) {
  if (is_number(a) && is_number(b)) return number(a) <=> number(b);
  return a <=> b;
}

Form call(const std::string& name, const Forms& args) {
  using A = const Forms&;
  static const std::map<std::string, Form (*)(A)> kFunctions = {
      {"<", [](A a) { return chain(a, std::is_lt); }},
      {"<=", [](A a) { return chain(a, std::is_lteq); }},
      {">", [](A a) { return chain(a, std::is_gt); }},
      {">=", [](A a) { return chain(a, std::is_gteq); }},
      {"=", [](A a) { return chain(a, std::is_eq); }},
      {"!=", [](A a) { return chain(a, std::is_neq); }},
      {"even?", [](A a) { return Form::boolean(a[0].as_long() % 2 == 0); }},
      {"odd?", [](A a) { return Form::boolean(a[0].as_long() % 2 != 0); }},
      {"zero?", [](A a) { return Form::boolean(number(a[0]) == 0); }},
      {"pos?", [](A a) { return Form::boolean(number(a[0]) > 0); }},
      {"neg?", [](A a) { return Form::boolean(number(a[0]) < 0); }},
      {"true?", [](A a) { return a[0]; }},
      {"false?", [](A a) { return Form::boolean(!a[0].as_boolean()); }},
      {"starts-with?", [](A a) { return Form::boolean(a[0].text().starts_with(a[1].text())); }},
      {"ends-with?", [](A a) { return Form::boolean(a[0].text().ends_with(a[1].text())); }},
      {"includes?", [](A a) { return Form::boolean(a[0].text().contains(a[1].text())); }},
      {"+", [](A a) { return arithmetic(a[0], a[1], std::plus{}); }},
      {"-", [](A a) { return arithmetic(a[0], a[1], std::minus{}); }},
      {"*", [](A a) { return arithmetic(a[0], a[1], std::multiplies{}); }},
      {"/", [](A a) { return arithmetic(a[0], a[1], std::divides{}); }},
      {"quot", [](A a) { return Form::integer(a[0].as_long() / a[1].as_long()); }},
      {"rem", [](A a) { return Form::integer(a[0].as_long() % a[1].as_long()); }},
      {"mod",
       [](A a) {
         const auto n = a[1].as_long();
         return Form::integer((a[0].as_long() % n + n) % n);
       }},
      {"inc", [](A a) { return Form::integer(a[0].as_long() + 1); }},
      {"dec", [](A a) { return Form::integer(a[0].as_long() - 1); }},
      {"abs", [](A a) { return Form::integer(std::abs(a[0].as_long())); }},
      {"min", [](A a) { return std::min(a[0], a[1]); }},
      {"max", [](A a) { return std::max(a[0], a[1]); }},
      {"str", concatenate},
      {"count", [](A a) { return integer(a[0].text().size()); }},
      {"upper-case", [](A a) { return upper_case(a[0].text()); }},
      {"identity", [](A a) { return a[0]; }},
      {"ground", [](A a) { return a[0]; }},
      {"tuple", [](A a) { return Form::vector(a); }},
      {"untuple", [](A a) { return a[0]; }},
  };
  return kFunctions.at(name)(args);
}

Form aggregate(const std::string& name, const Form& n, Forms values) {
  std::ranges::sort(values, sorts_before);
  if (name == "count") return integer(values.size());
  if (name == "avg") return real(mean(values));
  if (name == "variance") return real(variance(values));
  if (name == "stddev") return real(std::sqrt(variance(values)));
  if (name == "median") return values[(values.size() - 1) / 2];
  if (name == "sum") {
    Form sum = Form::integer(0);
    for (const Form& v : values) sum = call("+", {sum, v});
    return sum;
  }

  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (name == "count-distinct") return integer(values.size());
  if (name == "distinct") return Form::set(values);
  if (n.is(Kind::kNil)) return name == "min" ? values.front() : values.back();
  const auto count = std::min(n.as_long(), std::ssize(values));
  return Form::vector(name == "max" ? Forms(values.end() - count, values.end())
                                    : Forms(values.begin(), values.begin() + count));
}

}  // namespace varve::reference
