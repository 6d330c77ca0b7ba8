#include "base/secrets.h"

#include "base/error.h"

namespace varve {
namespace {

TEST(Secrets, AreMaskedWhereverTheyStand) {
  const std::string token = "varve_" + std::string(32, 'a') + std::string(32, '7');
  const std::pair<std::string, std::string> cases[] = {
      {token, "varve_***"},
      {"\"" + token + "\" and " + token + ".", "\"varve_***\" and varve_***."},
      {"\"" + token.substr(0, 40) + "...", "\"varve_***..."},
      {"Bearer eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln-_ is bad", "Bearer eyJ*** is bad"},
      {"postgresql://app:hunter2@db:5432/x", "postgresql://app:***@db:5432/x"},
      {"postgresql://app:1234@db/x", "postgresql://app:***@db/x"},
      {"s3://KEY:ab/c@d+e@bucket/x: no", "s3://KEY:***@bucket/x: no"},
      {"\"postgresql://app:hunt... is too long", "\"postgresql://app:***... is too long"},
      {"postgresql://db/x?password=a%20b&user=me", "postgresql://db/x?password=***&user=me"},
      {"host=db password=hunter2 user=me", "host=db password=*** user=me"},
  };
  for (const auto& [text, masked] : cases) {
    EXPECT_EQ(without_secrets(text), masked);
    EXPECT_EQ(without_secrets(masked), masked);
    EXPECT_EQ(fail(Code::kInvalid, text, text, text).error().place, masked);
    EXPECT_EQ((Error{Code::kInvalid, text}.message()), masked);
  }
}

TEST(Secrets, LeaveOtherTextAlone) {
  for (const std::string text :
       {"", "varve_refusals", "varve_dead", "://", "qjournal://a:8485;b:8485/varve",
        "http://host:4334/a@b", "http://host:99999", "postgresql://app@db:5432/x",
        "http://[::1]:80/@", "see http://host:port, or ann@example", "keyJoin"}) {
    EXPECT_FALSE(holds_a_secret(text)) << text;
  }
}

}  // namespace
}  // namespace varve
