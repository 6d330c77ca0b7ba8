#include "cli/command.h"

#include <algorithm>

#include "cli/values.h"

namespace varve::cli {
namespace {

std::vector<Listing>& registered() {
  static std::vector<Listing> all;
  return all;
}

}  // namespace

Setter into(std::string& target) {
  return [&target](std::string_view text) -> Status {
    // An unset shell variable must not pass for an option that was left out.
    if (text.empty()) return fail(Code::kInvalid, "the value is empty");
    target = text;
    return {};
  };
}

Setter into(std::vector<std::string>& target) {
  return [&target](std::string_view text) { return into(target.emplace_back())(text); };
}

Setter into_utf8(std::string& target) {
  return [&target](std::string_view text) -> Status {
    VARVE_TRY(parse_utf8(text));
    return into(target)(text);
  };
}

Parameter argument(std::string_view name, std::string_view help, std::string& target) {
  return {name, "", help, into(target), Parameter::Use::kRequired};
}

Parameter flag(std::string_view name, std::string_view help, bool& target) {
  return {name, "", help, into(target, parse_switch), Parameter::Use::kFlag};
}

void append(Parameters& parameters, Parameters more, std::string_view section) {
  for (Parameter& parameter : more) {
    parameter.section = section;
    parameters.push_back(std::move(parameter));
  }
}

void note_use(Parameter& parameter, std::string_view& given) {
  parameter.set = [&given, name = parameter.name, set = parameter.set](std::string_view text) {
    given = name;
    return set(text);
  };
}

Registration::Registration(const Listing& listing) noexcept { registered().push_back(listing); }

std::vector<Listing> listings() {
  std::vector<Listing> all = registered();
  std::ranges::sort(all, {}, &Listing::name);
  return all;
}

}  // namespace varve::cli
