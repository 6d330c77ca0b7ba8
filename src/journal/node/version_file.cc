#include "journal/node/version_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>
#include "base/parse_number.h"

namespace varve::journal::node {
namespace {

constexpr std::size_t kLongestClusterId = 1024;
constexpr std::string_view kBlanks = " \t\f";
constexpr std::string_view kWhiteSpace = " \t\f\r\n";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

void skip(std::string_view& text, std::string_view any_of) {
  text.remove_prefix(std::min(text.find_first_not_of(any_of), text.size()));
}

// Takes text up to one of `stops`, undoing escapes. An escaped line end joins two lines.
std::string take_until(std::string_view& text, std::string_view stops) {
  std::string taken;
  while (!text.empty() && !stops.contains(text[0])) {
    const bool escaped = text[0] == '\\' && text.size() > 1;
    const char c = text[escaped ? 1 : 0];
    text.remove_prefix(escaped ? 2 : 1);
    unsigned char code = 0;
    if (escaped && (c == '\r' || c == '\n')) {
      skip(text, kWhiteSpace);
    } else if (escaped && c == 'u' && text.size() >= 4 &&
               std::from_chars(text.data(), text.data() + 4, code, 16).ptr == text.data() + 4) {
      taken += static_cast<char>(code);
      text.remove_prefix(4);
    } else {
      taken += c;
    }
  }
  return taken;
}

std::map<std::string, std::string> read_properties(std::string_view text) {
  std::map<std::string, std::string> properties;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (skip(text, kWhiteSpace); !text.empty(); skip(text, kWhiteSpace)) {
    if (text[0] == '#' || text[0] == '!') {
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
      continue;
    }
    const std::string key = take_until(text, "=: \t\f\r\n");
    skip(text, kBlanks);
    if (text.starts_with('=') || text.starts_with(':')) text.remove_prefix(1);
    skip(text, kBlanks);
    properties[key] = take_until(text, "\r\n");
  }
  return properties;
}

}  // namespace

Result<std::int64_t> stored_number(std::string_view text) {
  skip(text, kWhiteSpace);
  text = text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
  if (const auto number = parse_number<std::int64_t>(text)) return *number;
  return fail(Code::kDamaged, fmt::format("{:?} is not a number", text.substr(0, 40)));
}

Result<Version> Version::parse(std::string_view text) {
  std::map<std::string, std::string> properties = read_properties(text);
  const auto bad = [](std::string_view key) {
    return fail(Code::kDamaged, fmt::format("its {} is missing or malformed", key));
  };
  const Result<std::int64_t> id = stored_number(properties["namespaceID"]);
  const Result<std::int64_t> created = stored_number(properties["cTime"]);
  const Result<std::int64_t> layout = stored_number(properties["layoutVersion"]);
  if (!id || *id == 0 || !std::in_range<std::int32_t>(*id)) return bad("namespaceID");
  if (!created) return bad("cTime");
  if (!layout || !std::in_range<std::int32_t>(*layout)) return bad("layoutVersion");
  if (properties["storageType"] != "JOURNAL_NODE") return bad("storageType");
  if (!properties.contains("clusterID") || !is_cluster_id(properties["clusterID"])) {
    return bad("clusterID");
  }
  return Version{.identity = {.namespace_id = static_cast<std::uint32_t>(*id),
                              .cluster_id = properties["clusterID"]},
                 .created = *created,
                 .layout = static_cast<std::int32_t>(*layout)};
}

std::string Version::text() const {
  std::string cluster;
  for (const char c : identity.cluster_id) {
    if (std::string_view("\\=:#! ").contains(c)) cluster += '\\';
    cluster += c;
  }
  return fmt::format(
      "namespaceID={}\nclusterID={}\ncTime={}\nstorageType=JOURNAL_NODE\nlayoutVersion={}\n",
      static_cast<std::int32_t>(identity.namespace_id), cluster, created, layout);
}

bool is_cluster_id(std::string_view text) {
  return text.size() <= kLongestClusterId &&
         std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace varve::journal::node
