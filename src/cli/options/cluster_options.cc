#include "cli/options/cluster_options.h"

namespace varve::cli {

Parameter journal_option(std::optional<journal::Uri>& target, std::string_view help) {
  return {"--journal", "URI", help, into(target, journal::Uri::parse)};
}

Parameter store_option(std::string& target) {
  return {"--store", "URL", "s3://BUCKET/PREFIX, or a folder that all servers share", into(target)};
}

Status check_journal_and_store(const std::optional<journal::Uri>& journal,
                               const std::string& store) {
  if (journal && !store.empty()) return {};
  return fail(Code::kInvalid, "a cluster needs both --journal and --store", {},
              journal ? "add --store s3://BUCKET/PREFIX, or a folder"
                      : "add --journal 'qjournal://A:8485;B:8485;C:8485/NAME'");
}

}  // namespace varve::cli
