#include "net/http/get_journal.h"

#include <array>

#include "base/logging.h"
#include "base/parse_number.h"

namespace varve::net {
namespace {

// LAYOUT:NAMESPACE:CTIME:CLUSTER. Java writes the namespace's id with a sign, and we without.
Result<journal::Identity> identity_of(std::string_view storage) {
  std::array<std::optional<std::int64_t>, 3> numbers;
  for (auto& number : numbers) {
    const std::size_t colon = storage.find(':');
    if (colon != std::string_view::npos)
      number = parse_number<std::int64_t>(storage.substr(0, colon));
    if (!number) return fail(Code::kInvalid, "storageInfo must be LAYOUT:NAMESPACE:CTIME:CLUSTER");
    storage.remove_prefix(colon + 1);
  }
  return journal::Identity{static_cast<std::uint32_t>(*numbers[1]), std::string(storage)};
}

Result<journal::SegmentFile> find_segment(journal::Node& node, const HttpRequest& request) {
  journal::SegmentQuery query{.journal = std::string(request.parameter("jid").value_or("")),
                              .in_progress_ok = request.parameter("inProgressOk") != "false"};
  const auto first = parse_number<std::int64_t>(request.parameter("segmentTxId").value_or(""));
  if (query.journal.empty() || !first || *first < 0) {
    return fail(Code::kInvalid, "give a journal's name as jid, and a number as segmentTxId");
  }
  query.first = static_cast<journal::LogIndex>(*first);
  if (const auto storage = request.parameter("storageInfo")) {
    VARVE_ASSIGN(query.identity, identity_of(*storage));
  }
  return node.segment(query);
}

unsigned status_of(Code code) {
  switch (code) {
    case Code::kInvalid:
      return 400;
    case Code::kConflict:
      return 403;
    case Code::kNotFound:
      return 404;
    default:
      return 500;
  }
}

}  // namespace

// Hadoop calls a node by the name in its qjournal:// URI. Beyond loopback that may be any, so there
// the name counts only if the client tells its languages, as every browser does and Hadoop does
// not.
Status keep_pages_from_node(const WebSite& site, const HttpRequest& request) {
  if (site.on_loopback || request.headers.contains("accept-language")) {
    VARVE_TRY(site.check_host(request));
  }
  if (site.check_origin(request)) return {};
  return fail(Code::kForbidden, "web pages may not call a journal node");
}

HttpResponse answer_get_journal(journal::Node& node, const HttpRequest& request) {
  if (request.path != "/getJournal") {
    return HttpResponse::text(404, "a journal node serves only /getJournal");
  }
  if (request.method != "GET") {
    HttpResponse response = HttpResponse::text(405, "/getJournal takes GET");
    response.headers.emplace_back("Allow", "GET, HEAD");
    return response;
  }
  const Result<journal::SegmentFile> found = find_segment(node, request);
  if (!found) return HttpResponse::text(status_of(found.error().code), found.error().message());
  const auto read = [file = found->file](std::uint64_t offset, std::size_t at_most) {
    Result<std::string> piece = file->read(offset, at_most);
    if (!piece) report(Severity::kError, piece.error().message());
    return piece;
  };
  return {.headers = {{"Content-Type", "application/octet-stream"},
                      {"Content-Disposition", "attachment; filename=" + found->name},
                      {"X-Image-Edits-Name", found->name},
                      {"X-Content-Type-Options", "nosniff"}},
          .stream = HttpResponse::Stream{found->size, read}};
}

}  // namespace varve::net
