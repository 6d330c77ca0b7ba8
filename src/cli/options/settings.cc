#include "cli/options/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <set>

#include "cli/input/input.h"
#include "cli/input/toml.h"
#include "cli/output/cells.h"
#include "cli/text.h"
#include "cli/values.h"
#include "edn/text.h"

namespace varve::cli {
namespace {

template <typename Number, typename Parse>
Setter positive(Number& target, Parse parse, Number most = std::numeric_limits<Number>::max()) {
  return into(target, [parse, most](std::string_view text) -> Result<Number> {
    VARVE_ASSIGN(const Number number, parse(text));
    if (number == 0) return fail(Code::kInvalid, "it must be more than zero");
    if (number > most) return fail(Code::kInvalid, fmt::format("it must be at most {}", most));
    return number;
  });
}

Result<const Parameter*> find_setting(const edn::Form& key, const Parameters& parameters) {
  std::string name = "--" + key.text();
  std::ranges::replace(name, '_', '-');
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  if (found != parameters.end()) return &*found;
  std::vector<std::string_view> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name.substr(2));
  return fail(Code::kInvalid, "there is no setting " + quote(key.text()), edn::place_of(key),
              fmt::format("the settings are {}", fmt::join(names, ", ")));
}

// Where the path begins in an option's value, if it has one.
std::size_t start_of_path(const Parameter& parameter, std::string_view text) {
  constexpr std::string_view kFileReference = "=file:";
  if (parameter.value.ends_with("file:PATH")) {
    const std::size_t at = text.find(kFileReference);
    return at == std::string_view::npos ? at : at + kFileReference.size();
  }
  const bool is_path = parameter.value == "DIR" || (parameter.value == "FILE" && text != "-") ||
                       (parameter.value == "URL" && !text.contains(':'));
  return is_path ? 0 : std::string_view::npos;
}

Status apply_setting(const Parameter& parameter, const edn::Form& value,
                     const std::filesystem::path& base) {
  if (value.is(edn::Kind::kVector) && parameter.use == Parameter::Use::kRepeated) {
    for (const edn::Form& item : value.items()) VARVE_TRY(apply_setting(parameter, item, base));
    return {};
  }
  if (value.is(edn::Kind::kVector) || value.is(edn::Kind::kMap)) {
    return fail(Code::kInvalid, fmt::format("{} takes one value", parameter.name.substr(2)));
  }
  const std::string text = cell_text(value);
  if (text.contains('\0')) return fail(Code::kInvalid, "the value holds a null character");
  const std::size_t path = start_of_path(parameter, text);
  if (path >= text.size()) return parameter.set(text);
  return parameter.set(text.substr(0, path) + (base / text.substr(path)).string());
}

Status apply_settings(std::string_view text, const Parameters& parameters,
                      const std::filesystem::path& base) {
  VARVE_ASSIGN(const edn::Form table, read_toml(text));
  std::set<const Parameter*> seen;
  for (const auto& [key, value] : entries_of(table)) {
    VARVE_ASSIGN(const Parameter* parameter, find_setting(key, parameters));
    if (!seen.insert(parameter).second) {
      return fail(Code::kInvalid, quote(key.text()) + " is set twice", edn::place_of(key));
    }
    VARVE_TRY(placed(apply_setting(*parameter, value, base), edn::place_of(value)));
  }
  return {};
}

}  // namespace

Parameters engine_parameters(engine::Options& options) {
  Limits& limits = options.limits;
  return {
      {"--cache", "SIZE", "Memory for blocks read from disk (1GiB)",
       positive(options.cache_bytes, parse_size)},
      {"--memtable", "SIZE", "Index a database's newest datoms at this size (64MiB)",
       positive(options.memtable_bytes, parse_size)},
      {"--checkpoint", "SIZE", "Checkpoint after this much journal (16MiB)",
       positive(options.checkpoint_bytes, parse_size)},
      {"--gc-retention", "DURATION", "Keep unreachable files this long (72h)",
       into(options.gc_retention, parse_duration)},
      {"--max-transaction-bytes", "SIZE", "Largest transaction (32MiB)",
       positive(limits.max_transaction_bytes, parse_size, kLargestTransaction)},
      {"--max-value-bytes", "SIZE", "Largest value (16MiB)",
       positive(limits.max_value_bytes, parse_size, kLargestTransaction)},
      {"--max-indexed-value-bytes", "SIZE", "Largest indexed or unique value (4KiB)",
       positive(limits.max_indexed_value_bytes, parse_size, kLargestTransaction)},
      {"--max-nesting", "N", "Deepest nesting of forms (256)",
       positive(limits.max_nesting, parse_count, kDeepestNesting)},
      {"--max-query-time", "DURATION", "Longest query (60s)",
       positive(limits.max_query_time, parse_duration)},
      {"--max-query-memory", "SIZE", "Most memory for one query (1GiB)",
       positive(limits.max_query_memory, parse_size)},
      {"--max-query-threads", "N", "Most threads for one query (as many as there are cores)",
       positive(limits.max_query_threads, parse_count, kMostQueryThreads)},
  };
}

Parameters with_config(Parameters settings) {
  const auto apply = [settings](std::string_view name) -> Status {
    const std::string path(name);
    VARVE_ASSIGN(const std::string text, read_text(path));
    return in_file(apply_settings(text, settings, std::filesystem::path(path).parent_path()),
                   file_label(path));
  };
  // First, so that the other options override the file.
  settings.insert(
      settings.begin(),
      {"--config", "FILE", "TOML, whose keys are these options' names; options win", apply});
  return settings;
}

}  // namespace varve::cli
