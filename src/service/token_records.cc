#include "service/token_records.h"

#include <google/protobuf/util/json_util.h>

namespace varve::service {
namespace {

constexpr std::uint32_t kTokenFormat = 1;

static_assert(static_cast<int>(auth::Right::kRead) == v1::RIGHT_READ &&
              static_cast<int>(auth::Right::kWrite) == v1::RIGHT_WRITE &&
              static_cast<int>(auth::Right::kAdmin) == v1::RIGHT_ADMIN);

}  // namespace

std::string print_token_record(const v1::Token& token, const std::string& sha256) {
  v1::TokenRecord record;
  record.set_format(kTokenFormat);
  *record.mutable_token() = token;
  record.set_sha256(sha256);
  std::string text;
  VARVE_CHECK(google::protobuf::util::MessageToJsonString(record, &text).ok());
  return text;
}

// An unknown field is refused, since it may narrow what the token can do.
Result<v1::TokenRecord> parse_token_record(const std::string& text) {
  v1::TokenRecord record;
  if (google::protobuf::util::JsonStringToMessage(text, &record).ok() &&
      record.format() == kTokenFormat) {
    return record;
  }
  return fail(Code::kUnsupported, "the catalog has a token in an unknown format", {},
              "use a newer Varve");
}

auth::Principal principal_of(const v1::Token& token) {
  auth::Principal principal{token.name()};
  for (const v1::Grant& grant : token.grants()) {
    if (!v1::Right_IsValid(grant.right())) continue;
    principal.grants[grant.database()] = static_cast<auth::Right>(grant.right());
  }
  return principal;
}

}  // namespace varve::service
