#include "net/s3/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/escape.h"
#include "base/parse_number.h"
#include "base/random.h"
#include "blob/names.h"
#include "net/s3/encoding.h"
#include "net/s3/refusal.h"

namespace varve::net::s3 {
namespace {

constexpr Millis kFirstPause = 50;
constexpr Millis kLongestPause = 2000;
// Beyond any object, and small enough that every server can add two of them.
constexpr std::uint64_t kFarthest = std::uint64_t{1} << 48;
constexpr const char* kDigestHeader = "x-amz-meta-sha256";

// What a response amounts to. Nothing means that it is a failure, for explain().
template <typename V>
using Verdict = std::optional<Result<V>>;

// A web server that is not S3 may say 200 to anything.
bool is_object(const Response& response) {
  return response.status / 100 == 2 && !response.header("etag").empty();
}

// The object's size, if the body is exactly what it has of the range that was asked for.
std::optional<std::uint64_t> size_if_range(const Response& response, std::uint64_t offset,
                                           std::uint64_t size) {
  const std::string range = response.header("content-range");
  const auto total =
      parse_number<std::uint64_t>(std::string_view(range).substr(range.find('/') + 1));
  if (!total || *total <= offset) return std::nullopt;
  const std::uint64_t end = std::min(offset + size, *total);
  const bool exact = response.body.size() == end - offset &&
                     range == fmt::format("bytes {}-{}/{}", offset, end - 1, *total);
  return exact ? total : std::nullopt;
}

// Compares a whole object with the digest that was put with it. The same wrong bytes twice are what
// the store has, and it is for the blocks' checksums to say so.
bool arrived_intact(const Response& response, std::string& last_digest) {
  const std::string expected = response.header(kDigestHeader);
  if (expected.empty()) return true;
  const std::string actual = sha256_hex(response.body);
  return actual == expected || actual == std::exchange(last_digest, actual);
}

struct Page {
  std::vector<std::string> keys;
  std::string next;  // empty on the last page
};

std::optional<Page> page_in(const Response& response) {
  const auto document = response.status == 200 ? Document::parse(response.body) : std::nullopt;
  if (!document) return std::nullopt;
  Page page = {document->all("ListBucketResult/Contents/Key")};
  if (document->first("ListBucketResult/EncodingType") == "url") {
    for (std::string& key : page.keys) key = percent_decode(key, ' ');
  }
  if (document->first("ListBucketResult/IsTruncated") == "false") return page;
  page.next = document->first("ListBucketResult/NextContinuationToken");
  if (page.next.empty()) return std::nullopt;
  return page;
}

}  // namespace

template <typename V, typename Accept>
Result<V> Store::call(const Request& request, const std::string& name, Accept accept) {
  const Clock& clock = system_clock();
  const Millis deadline = clock.elapsed() + config_.patience;
  Millis pause = kFirstPause;
  for (int attempts = 1;; ++attempts) {
    auto response = transport_.send(request, deadline);
    if (response) {
      if (Verdict<V> verdict = accept(*response)) return *std::move(verdict);
    }
    Failure failure = response ? explain(*response, config_) : std::move(response).error();
    const Millis wait = (pause / 2) + static_cast<Millis>(system_random().next() % (pause / 2));
    if (!failure.transient || attempts >= config_.max_attempts ||
        clock.elapsed() + wait >= deadline) {
      if (attempts > 1) failure.error.cause += fmt::format(" (tried {} times)", attempts);
      failure.error.place = place_of(name);
      return std::unexpected(std::move(failure.error));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(wait));
    pause = std::min(2 * pause, kLongestPause);
  }
}

Status Store::put(const std::string& name, std::string_view bytes) {
  VARVE_ASSIGN(const Request request, put_request(name, bytes));
  return call<void>(request, name, [](const Response& response) -> Verdict<void> {
    if (is_object(response)) return Status();
    return std::nullopt;
  });
}

Result<std::string> Store::read(const std::string& name, std::uint64_t offset, std::size_t size) {
  // A range cannot be empty.
  VARVE_ASSIGN(Part part, read_part(name, std::min(offset, kFarthest),
                                    std::clamp<std::uint64_t>(size, 1, kFarthest)));
  if (size == 0) part.bytes.clear();
  return std::move(part.bytes);
}

// The answer to HEAD has no body, which alone tells a missing key from a missing bucket.
Result<std::uint64_t> Store::size(const std::string& name) {
  VARVE_ASSIGN(const Part part, read_part(name, 0, 1));
  return part.blob_size;
}

Result<std::vector<std::string>> Store::list() {
  Request request = {.query = {{"delimiter", "/"}, {"encoding-type", "url"}, {"list-type", "2"}}};
  if (!config_.prefix.empty()) request.query["prefix"] = config_.prefix;
  std::vector<std::string> names;
  for (std::string token;;) {
    const auto accept = [&token](const Response& response) -> Verdict<Page> {
      std::optional<Page> page = page_in(response);
      if (!page || (!token.empty() && page->next == token)) return std::nullopt;
      return *std::move(page);
    };
    VARVE_ASSIGN(const Page page, call<Page>(request, "", accept));
    for (const std::string& key : page.keys) {
      if (!key.starts_with(config_.prefix)) continue;
      std::string name = key.substr(config_.prefix.size());
      if (blob::can_name_blob(name)) names.push_back(std::move(name));
    }
    if (page.next.empty()) break;
    request.query["continuation-token"] = token = page.next;
  }
  std::ranges::sort(names);
  return names;
}

Status Store::remove(const std::string& name) {
  VARVE_ASSIGN(const Request request, request_for("DELETE", name));
  return call<void>(request, name, [](const Response& response) -> Verdict<void> {
    if (response.status / 100 == 2 || error_code(response) == "NoSuchKey") return Status();
    return std::nullopt;
  });
}

Result<bool> Store::claim(const std::string& name) {
  // For servers that ignore the condition.
  const Result<std::uint64_t> earlier = size(name);
  if (earlier) return false;
  if (earlier.error().code != Code::kNotFound) return std::unexpected(earlier.error());

  const std::string token = fmt::format("{:016x}\n", system_random().next());
  VARVE_ASSIGN(Request request, put_request(name, token));
  request.headers.emplace("if-none-match", "*");
  const auto accept = [](const Response& response) -> Verdict<bool> {
    if (is_object(response) || error_code(response) == "PreconditionFailed") return true;
    if (error_code(response) == "NotImplemented") return false;
    return std::nullopt;
  };
  VARVE_ASSIGN(const bool understood, call<bool>(request, name, accept));
  if (!understood) VARVE_TRY(put(name, token));
  // A retry may have been refused because of the attempt before it, so the contents decide.
  VARVE_ASSIGN(const std::string stored, read(name, 0, token.size()));
  return stored == token;
}

Result<Request> Store::request_for(const char* method, const std::string& name) const {
  VARVE_TRY(blob::check_blob_name(name, config_.place()));
  return Request{method, config_.prefix + name};
}

Result<Request> Store::put_request(const std::string& name, std::string_view bytes) const {
  VARVE_ASSIGN(Request request, request_for("PUT", name));
  request.body = bytes;
  request.body_sha256 = sha256_hex(bytes);
  // Buckets with Object Lock insist on the MD5.
  request.headers = {{"content-md5", md5_base64(bytes)},
                     {"content-type", "application/octet-stream"},
                     {kDigestHeader, request.body_sha256}};
  return request;
}

Result<Store::Part> Store::read_part(const std::string& name, std::uint64_t offset,
                                     std::uint64_t size) {
  VARVE_ASSIGN(Request request, request_for("GET", name));
  request.headers["range"] = fmt::format("bytes={}-{}", offset, offset + size - 1);
  request.max_answer_bytes += size;

  std::string last_digest;
  return call<Part>(request, name, [&](Response& response) -> Verdict<Part> {
    const std::string code = error_code(response);
    if (code == "NoSuchKey")
      return fail(Code::kNotFound, "there is no such object", place_of(name));
    if (code == "InvalidRange") return Part();  // past the end; from 0, the object is empty
    if (!is_object(response)) return std::nullopt;

    // A server may ignore the range, and send the whole object.
    const bool ranged = response.status == 206;
    const auto total = ranged ? size_if_range(response, offset, size)
                              : parse_number<std::uint64_t>(response.header("content-length"));
    const bool whole = total == response.body.size();
    if (whole ? !arrived_intact(response, last_digest) : !ranged || !total) return std::nullopt;
    if (!ranged) response.body = response.body.substr(std::min(offset, *total), size);
    return Part{std::move(response.body), *total};
  });
}

}  // namespace varve::net::s3
