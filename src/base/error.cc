#include "base/error.h"

#include <cstdio>
#include <cstdlib>

#include "base/secrets.h"

namespace varve {

std::string_view code_name(Code code) {
  switch (code) {
    case Code::kInvalid:
      return "invalid";
    case Code::kNotFound:
      return "not_found";
    case Code::kConflict:
      return "conflict";
    case Code::kStaleBasis:
      return "stale_basis";
    case Code::kLimit:
      return "limit";
    case Code::kTimeout:
      return "timeout";
    case Code::kCancelled:
      return "cancelled";
    case Code::kBusy:
      return "busy";
    case Code::kNoSpace:
      return "no_space";
    case Code::kIo:
      return "io";
    case Code::kDamaged:
      return "damaged";
    case Code::kUnavailable:
      return "unavailable";
    case Code::kUnsupported:
      return "unsupported";
    case Code::kNoLeader:
      return "no_leader";
    case Code::kInDoubt:
      return "in_doubt";
    case Code::kUnauthenticated:
      return "unauthenticated";
    case Code::kForbidden:
      return "forbidden";
  }
  return "unknown";
}

std::string Error::message() const {
  std::string text = place.empty() ? cause : place + ": " + cause;
  if (!remedy.empty()) text += "; " + remedy;
  // Its parts may have been added to since fail().
  return without_secrets(std::move(text));
}

std::unexpected<Error> fail(Code code, std::string cause, std::string place, std::string remedy) {
  return std::unexpected(Error{code, without_secrets(std::move(cause)),
                               without_secrets(std::move(place)),
                               without_secrets(std::move(remedy))});
}

void check_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "varve: internal check failed at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace varve
