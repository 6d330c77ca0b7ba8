#include "cli/options/sink_settings.h"

#include <algorithm>

#include "support/expect.h"

namespace varve::cli {
namespace {

TEST(SinkSettings, ASecretsPointerAndReferenceMustBeUtf8) {
  SinkSettingsReader reader;
  const Parameters parameters = reader.parameters();
  const Setter& set = std::ranges::find(parameters, "--secret", &Parameter::name)->set;
  test::must(set("/key=file:/run/key"));
  EXPECT_EQ(test::must(reader.settings()).secrets().at("/key"), "file:/run/key");
  for (const char* text : {"/\xff=env:KEY", "/other=file:\xff"}) {
    EXPECT_TRUE(test::fails_with(set(text), Code::kInvalid, "it is not UTF-8"));
  }
}

}  // namespace
}  // namespace varve::cli
