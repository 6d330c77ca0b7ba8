#include "net/grpc/errors.h"

#include "edn/syntax.h"
#include "service/delivery.h"
#include "wire/varve.pb.h"

namespace varve::net {
namespace {

std::string clip(std::string_view text, std::size_t max_size) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() <= max_size) return as_utf8(text);
  const std::string kept = as_utf8(text.substr(0, max_size)).substr(0, max_size - kEllipsis.size());
  return kept.substr(0, edn::valid_utf8_prefix(kept)).append(kEllipsis);
}

}  // namespace

grpc::StatusCode status_code(Code code) {
  switch (code) {
    case Code::kInvalid:
    case Code::kConflict:
    case Code::kLimit:
      return grpc::INVALID_ARGUMENT;
    case Code::kNotFound:
      return grpc::NOT_FOUND;
    case Code::kStaleBasis:
      return grpc::ABORTED;
    case Code::kTimeout:
      return grpc::DEADLINE_EXCEEDED;
    case Code::kCancelled:
      return grpc::CANCELLED;
    case Code::kBusy:
    case Code::kNoSpace:
      return grpc::RESOURCE_EXHAUSTED;
    case Code::kIo:
      return grpc::INTERNAL;
    case Code::kDamaged:
      return grpc::DATA_LOSS;
    case Code::kUnavailable:
    case Code::kNoLeader:
    case Code::kInDoubt:
      return grpc::UNAVAILABLE;
    case Code::kUnsupported:
      return grpc::FAILED_PRECONDITION;
    case Code::kUnauthenticated:
      return grpc::UNAUTHENTICATED;
    case Code::kForbidden:
      return grpc::PERMISSION_DENIED;
  }
  return grpc::UNKNOWN;
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (true) {
    const std::size_t size = edn::valid_utf8_prefix(text);
    valid += text.substr(0, size);
    if (size == text.size()) return valid;
    valid += '?';
    text.remove_prefix(size + 1);
  }
}

// The status message may grow threefold by escapes, and the trailer by a third.
Error fit_for_wire(const Error& error) {
  const std::string remedy =
      error.code == Code::kInDoubt ? service::in_doubt({}).remedy : error.remedy;
  return {error.code, clip(error.cause, 1000), clip(error.place, 300), clip(remedy, 300)};
}

// Corium's peers send a transaction again if its status is UNAVAILABLE and mentions "connect".
std::string status_message(const Error& error) {
  std::string message = fit_for_wire(error).message();
  if (error.code != Code::kInDoubt || !message.contains("connect")) return message;
  return service::in_doubt("contact was lost, so the write may or may not have committed")
      .message();
}

void to_wire(const Error& error, v1::Error& out) {
  Error fitted = fit_for_wire(error);
  out.set_code(static_cast<v1::Code>(fitted.code));
  out.set_cause(std::move(fitted.cause));
  out.set_place(std::move(fitted.place));
  out.set_remedy(std::move(fitted.remedy));
}

Error from_wire(const v1::Error& error) {
  // A newer server's code says nothing here about a write's fate.
  const bool known = v1::Code_IsValid(error.code()) && error.code() != v1::CODE_UNSPECIFIED;
  return {known ? static_cast<Code>(error.code()) : Code::kIo, error.cause(), error.place(),
          error.remedy()};
}

std::string to_trailer(const Error& error) {
  v1::Error message;
  to_wire(error, message);
  return message.SerializeAsString();
}

Error from_status(grpc::StatusCode code, const std::string& message,
                  std::optional<std::string_view> trailer, const std::string& address) {
  if (v1::Error error; trailer && error.ParseFromString(std::string(*trailer))) {
    return from_wire(error);
  }
  switch (code) {
    case grpc::RESOURCE_EXHAUSTED:
      return {Code::kLimit, "the server refused the request: " + message, address,
              "send less at once, or raise its --max-transaction-bytes"};
    case grpc::UNIMPLEMENTED:
      return {Code::kUnsupported, "the server does not have this operation", address,
              "check that it is a Varve server, and no older than this client"};
    default:
      return {Code::kInDoubt, "the call to the server broke off: " + message, address};
  }
}

}  // namespace varve::net
