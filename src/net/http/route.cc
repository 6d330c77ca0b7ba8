#include "net/http/route.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "edn/json.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::net {
namespace {

constexpr std::string_view kRestOfPath = "...}";

unsigned http_status_of(Code code) {
  switch (code) {
    case Code::kInvalid:
      return 400;
    case Code::kUnauthenticated:
      return 401;
    case Code::kForbidden:
      return 403;
    case Code::kNotFound:
      return 404;
    case Code::kConflict:
      return 409;
    case Code::kStaleBasis:
      return 412;
    case Code::kLimit:
      return 413;
    case Code::kIo:
    case Code::kDamaged:
      return 500;
    case Code::kUnsupported:
      return 501;
    case Code::kInDoubt:  // not 503, which clients take as leave to try again
      return 502;
    case Code::kBusy:
    case Code::kCancelled:
    case Code::kNoLeader:
    case Code::kUnavailable:
      return 503;
    case Code::kTimeout:
      return 504;
    case Code::kNoSpace:
      return 507;
  }
  return 500;
}

// An error may quote any bytes that a client sent.
edn::Form error_text_form(std::string text) {
  for (std::size_t at = 0; at < text.size();) {
    at += edn::valid_utf8_prefix(std::string_view(text).substr(at));
    if (at < text.size()) text[at] = '?';
  }
  return edn::Form::string(std::move(text));
}

// The quality that a header such as Accept gives a type by name; 0 if it does not name it.
double quality_of_type(std::string_view header, const char* type) {
  std::string list = absl::AsciiStrToLower(std::string(header));
  std::erase_if(list, [](char c) { return c == ' ' || c == '\t'; });
  for (const auto entry : absl::StrSplit(list, ',')) {
    const std::vector<std::string> parts = absl::StrSplit(entry, ';');
    if (parts.front() != type) continue;
    for (const std::string& part : parts) {
      double quality = 0;
      if (part.starts_with("q=") && absl::SimpleAtod(part.substr(2), &quality)) return quality;
    }
    return 1;
  }
  return 0;
}

}  // namespace

std::optional<HttpRequest::Fields> match_path(std::string_view pattern,
                                              const HttpRequest& request) {
  HttpRequest::Fields arguments;
  auto segment = request.segments.begin();
  const auto end = request.segments.end();
  for (; !pattern.empty(); ++segment) {
    pattern.remove_prefix(1);
    const std::string_view part = pattern.substr(0, pattern.find('/'));
    pattern.remove_prefix(part.size());
    if (part.ends_with(kRestOfPath)) {
      arguments.emplace(part.substr(1, part.size() - 1 - kRestOfPath.size()),
                        absl::StrJoin(segment, end, "/"));
      return arguments;
    }
    if (segment == end) return std::nullopt;
    if (part.starts_with('{') && !segment->empty()) {
      arguments.emplace(part.substr(1, part.size() - 2), *segment);
    } else if (part != *segment) {
      return std::nullopt;
    }
  }
  if (segment != end) return std::nullopt;
  return arguments;
}

bool prefers_edn(const HttpRequest& request) {
  const double edn = quality_of_type(request.header("accept"), "application/edn");
  const double json = quality_of_type(request.header("accept"), "application/json");
  if (edn != json) return edn > json;
  return quality_of_type(request.header("content-type"), "application/edn") > 0;
}

HttpResponse error_response(const HttpRequest& request, const Error& error) {
  using edn::Form;
  const Form body =
      Form::map({Form::keyword("error"),
                 Form::map({Form::keyword("code"), Form::string(std::string(code_name(error.code))),
                            Form::keyword("message"), error_text_form(error.message()),
                            Form::keyword("cause"), error_text_form(error.cause),
                            Form::keyword("place"), error_text_form(error.place),
                            Form::keyword("remedy"), error_text_form(error.remedy)})});
  const bool as_edn = prefers_edn(request);
  HttpResponse response{
      .status = http_status_of(error.code),
      .headers = {{"Content-Type", as_edn ? "application/edn" : "application/json"}},
      .body = (as_edn ? edn::print(body) : edn::to_json(body)) + "\n"};
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace varve::net
