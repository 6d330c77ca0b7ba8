#pragma once

#include <string>

#include "cli/command.h"
#include "wire/varve_sinks.pb.h"

namespace varve::cli {

// The parameters of `varve sink add` that say where its tables go, and how.
class SinkSettingsReader {
 public:
  Parameters parameters();
  // Refuses those that do not go together.
  [[nodiscard]] Status validate() const;
  // Reads the connector's config too.
  Result<v1::SinkSettings> settings() const;

 private:
  Status set_url(std::string_view url);
  Status set_connector(std::string_view name);
  Status add_table(std::string_view text);
  Status add_group_by(std::string_view text);
  Status add_field_config(std::string_view text);
  Status add_secret(std::string_view pointer, std::string_view reference);

  v1::SinkSettings settings_;
  int destinations_ = 0;
  std::string config_file_;
};

}  // namespace varve::cli
