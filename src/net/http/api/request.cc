#include "net/http/api/request.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/parse_number.h"
#include "edn/instant.h"
#include "edn/syntax.h"
#include "service/json/reader.h"
#include "service/json/scalars.h"
#include "service/sources.h"

namespace varve::net::api {
namespace {

using edn::Form;
using edn::Kind;

constexpr Millis kUsualWait = 5'000;
constexpr Millis kLongestWait = 60'000;

// EDN's writers expect :as-of for as_of.
bool spells_name(std::string_view given, std::string_view name) {
  return std::ranges::equal(given, name, [](char a, char b) { return (a == '-' ? '_' : a) == b; });
}

}  // namespace

const std::string& path_argument(const HttpCall& call, std::string_view name) {
  return call.arguments.find(name)->second;
}

service::Notation notation_of_body(const HttpRequest& request) {
  return absl::StartsWithIgnoreCase(std::string(request.header("content-type")), "application/edn")
             ? service::Notation::kEdn
             : service::Notation::kJson;
}

Result<Form> read_body(const HttpRequest& request, const Limits& limits) {
  const std::string_view encoding = request.header("content-encoding");
  if (!encoding.empty() && encoding != "identity") {
    return fail(Code::kInvalid, "it is compressed", "body", "send it without a Content-Encoding");
  }
  if (request.body.empty()) return fail(Code::kInvalid, "the request has no body");
  if (notation_of_body(request) == service::Notation::kEdn) {
    return service::SourceReader(limits).read({.bytes = request.body, .origin = "body"});
  }
  Result<Form> json = service::read_json(request.body, limits.max_nesting);
  if (json) return json;
  Error& error = json.error();
  error.place = error.place.empty() ? "body" : "body, " + error.place;
  if (error.remedy.empty() && (request.body.contains("{:") || request.body.contains("[:"))) {
    error.remedy = "for EDN, send Content-Type: application/edn";
  }
  return json;
}

std::optional<service::Moment> moment_in(std::string_view text) {
  if (const auto t = parse_number<std::int64_t>(text)) {
    if (*t < 0) return std::nullopt;
    const EntityId id{static_cast<std::uint64_t>(*t)};
    const bool is_id = in_partition(id, Partition::kTransaction);
    return service::Moment{is_id ? static_cast<std::int64_t>(sequence_of(id)) : *t};
  }
  const std::optional<Millis> instant = edn::parse_instant(text);
  return instant ? std::optional(service::Moment{*instant, true}) : std::nullopt;
}

Members::Members(const HttpRequest& request) {
  std::vector<Form> items;
  for (const auto& [name, value] : request.query) {
    if (name.empty() && value.empty()) continue;  // a spare &
    if (!edn::is_utf8(name) || !edn::is_utf8(value)) {
      error_ = Error{Code::kInvalid, "a parameter is not UTF-8", place_};
    }
    items.push_back(Form::keyword(name));
    items.push_back(Form::string(value));
  }
  parameters_ = Form::map(std::move(items));
  if (!request.body.empty() && (request.method == "GET" || request.method == "DELETE")) {
    error_ = Error{Code::kInvalid, "a " + request.method + " takes no body", "body",
                   "give its parameters in the URL"};
  }
}

Members::Members(const Form& map, std::string place) : map_(&map), place_(std::move(place)) {
  if (map.is(Kind::kMap)) return;
  error_ = Error{Code::kInvalid, "expected an object, or in EDN a map", place_};
  map_ = &parameters_;
}

void Members::refuse(std::string_view name, std::string_view wanted) {
  if (!error_) error_ = Error{Code::kInvalid, fmt::format("{} must be {}", name, wanted), place_};
}

const Form* Members::optional(std::string_view name) {
  asked_.push_back(name);
  const std::span<const Form> items = map_->items();
  const Form* found = nullptr;
  for (std::size_t i = 0; i < items.size(); i += 2) {
    if (!spells_name(items[i].text(), name) || items[i + 1].is(Kind::kNil)) continue;
    if (found != nullptr) refuse(name, "given once");
    found = &items[i + 1];
  }
  return found;
}

const Form& Members::required(std::string_view name) {
  const Form* form = optional(name);
  if (form == nullptr) refuse(name, "given");
  return form != nullptr ? *form : parameters_;
}

std::span<const Form> Members::list(std::string_view name) {
  const Form* form = optional(name);
  if (form != nullptr && form->is_sequence()) return form->items();
  if (form != nullptr) refuse(name, "an array");
  return {};
}

std::optional<std::string> Members::text(std::string_view name) {
  const Form* form = optional(name);
  if (form != nullptr && form->is(Kind::kString)) return form->text();
  if (form != nullptr) refuse(name, "a string");
  return std::nullopt;
}

bool Members::flag(std::string_view name, bool usual) {
  const Form* form = optional(name);
  if (form == nullptr) return usual;
  if (form->is(Kind::kBoolean)) return form->as_boolean();
  // Python's urlencode writes True.
  if (form->text() == "true" || form->text() == "True") return true;
  if (form->text() != "false" && form->text() != "False") refuse(name, "true or false");
  return false;
}

std::optional<std::uint64_t> Members::count(std::string_view name, std::uint64_t least,
                                            std::uint64_t most) {
  const Form* form = optional(name);
  if (form == nullptr) return std::nullopt;
  const auto n = form->is(Kind::kLong) ? form->as_long() : parse_number<std::int64_t>(form->text());
  if (n && std::cmp_greater_equal(*n, least) && std::cmp_less_equal(*n, most)) return *n;
  refuse(name, most == INT64_MAX ? fmt::format("a whole number of {} or more", least)
                                 : fmt::format("a whole number from {} to {}", least, most));
  return std::nullopt;
}

std::optional<service::Moment> Members::moment(std::string_view name) {
  const Form* form = optional(name);
  if (form == nullptr) return std::nullopt;
  if (form->is_tagged("inst") && form->inner().is(Kind::kLong)) {
    return service::Moment{form->inner().as_long(), true};
  }
  std::optional<service::Moment> moment;
  if (const Form* time = form->find("#inst"); time != nullptr && form->items().size() == 2) {
    const auto instant = service::coerce_scalar(ValueType::kInstant, *time);
    if (instant) moment = service::Moment{instant->inner().as_long(), true};
  } else {
    moment = moment_in(form->is(Kind::kLong) ? std::to_string(form->as_long()) : form->text());
  }
  if (!moment) {
    const bool lost_a_plus = map_ == &parameters_ && form->text().contains(' ');
    refuse(name, fmt::format("a t or a time, such as 42 or 2026-03-01T09:30:00Z{}",
                             lost_a_plus ? ", with %2B for a +" : ""));
  }
  return moment;
}

service::Freshness Members::freshness() {
  return {count("min_t").value_or(0),
          static_cast<Millis>(count("wait", 0, kLongestWait).value_or(kUsualWait)), flag("sync")};
}

service::JsonStyle Members::style() {
  const std::string name = text("values").value_or("plain");
  if (name == "safe") return service::JsonStyle::kSafe;
  if (name == "tagged") return service::JsonStyle::kTagged;
  if (name != "plain") refuse("values", "plain, safe or tagged");
  return service::JsonStyle::kPlain;
}

Status Members::finish() const {
  if (error_) return std::unexpected(*error_);
  const std::span<const Form> items = map_->items();
  for (std::size_t i = 0; i < items.size(); i += 2) {
    const std::string& given = items[i].text();
    if (std::ranges::any_of(asked_, [&](auto name) { return spells_name(given, name); })) continue;
    return fail(
        Code::kInvalid, service::json_excerpt(Form::string(given)) + " is not known here", place_,
        asked_.empty() ? "leave it out" : fmt::format("use one of: {}", fmt::join(asked_, ", ")));
  }
  return {};
}

}  // namespace varve::net::api
