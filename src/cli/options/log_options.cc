#include "cli/options/log_options.h"

#include "cli/server/hangups.h"
#include "cli/text.h"

namespace varve::cli {
namespace {

Result<Severity> parse_log_level(std::string_view text) {
  if (text == "info") return Severity::kInfo;
  if (text == "warning" || text == "warn") return Severity::kWarning;
  if (text == "error") return Severity::kError;
  return fail(Code::kInvalid, quote(text) + " is not a level", {}, "use info, warning or error");
}

Result<LogFormat> parse_log_format(std::string_view text) {
  if (text == "text") return LogFormat::kText;
  if (text == "json") return LogFormat::kJson;
  return fail(Code::kInvalid, quote(text) + " is not a format of logs", {}, "use text or json");
}

}  // namespace

Parameters LogOptions::parameters() {
  return {{"--log-level", "LEVEL", "info, warning or error (info)", into(level_, parse_log_level)},
          {"--log-format", "FORMAT", "text, or json for an object a line (text)",
           into(format_, parse_log_format)}};
}

Status LogOptions::run(const std::function<Status()>& serve) const {
  set_log_level(level_);
  set_log_format(format_);
  const Hangups hangups;
  Status outcome = serve();
  if (outcome) {
    announce("stopped");
  } else if (format_ == LogFormat::kJson) {
    const Code code = outcome.error().code;
    report(Severity::kError, outcome.error().message(), {{"code", code_name(code)}});
    return fail(code, {});  // it has been told
  }
  return outcome;
}

}  // namespace varve::cli
