#include "net/s3/transport.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <array>

#include "base/escape.h"
#include "net/s3/encoding.h"

namespace varve::net::s3 {
namespace {

constexpr std::size_t kMaxIdleConnections = 32;
// S3 closes a connection that has been idle for about 20 seconds.
constexpr long kMaxIdleSeconds = 15;
// A transfer that keeps up this rate may go on past its deadline.
constexpr curl_off_t kSlowestBytesPerMilli = 64;

// What curl's callbacks know of one attempt.
struct Exchange {
  static std::size_t on_body(const char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    if (size > exchange.max_bytes - exchange.body.size()) return 0;
    exchange.body.append(data, size);
    return size;
  }

  // Called at least once a second. Anything but 0 ends the attempt.
  static int on_progress(void* self, curl_off_t /*to_receive*/, curl_off_t received,
                         curl_off_t /*to_send*/, curl_off_t sent) {
    auto& exchange = *static_cast<Exchange*>(self);
    const Millis now = system_clock().elapsed();
    if (received + sent != exchange.moved) exchange.last_moved = now;
    exchange.moved = received + sent;
    const bool late = now > exchange.deadline + (exchange.moved / kSlowestBytesPerMilli);
    return late || now - exchange.last_moved > exchange.stall ? 1 : 0;
  }

  std::size_t max_bytes = 0;
  Millis stall = 0;
  Millis deadline = 0;
  Millis last_moved = system_clock().elapsed();
  curl_off_t moved = 0;
  std::string body;
  std::array<char, CURL_ERROR_SIZE> detail = {};
};

// A signature needs exactly these characters left unescaped.
std::string url_of(const Config& config, const Request& request) {
  std::string url = config.bucket_url + percent_encode(request.key, "-._~/");
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    url +=
        fmt::format("{}{}={}", std::exchange(separator, '&'), name, percent_encode(value, "-._~"));
  }
  return url;
}

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

// None may be empty: curl 7.88 would sign it and not send it.
HeaderList headers_of(const Config& config, const Request& request) {
  std::map<std::string, std::string> headers = request.headers;
  headers["x-amz-content-sha256"] =
      request.body_sha256.empty() ? sha256_hex(request.body) : request.body_sha256;
  headers["x-amz-security-token"] = config.session_token;
  curl_slist* list = nullptr;
  for (const auto& [name, value] : headers) {
    if (!value.empty()) list = curl_slist_append(list, (name + ": " + value).c_str());
  }
  return {list, curl_slist_free_all};
}

void set_connection(CURL* curl, const Config& config) {
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", config.region).c_str());
  curl_easy_setopt(curl, CURLOPT_USERNAME, config.key_id.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, config.secret.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "varve");
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, kMaxIdleSeconds);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);  // do not wait for a name lookup that hangs
  if (config.ca_bundle.empty()) return;
  curl_easy_setopt(curl, CURLOPT_CAINFO, config.ca_bundle.c_str());
  curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
}

void set_request(CURL* curl, const Request& request, Exchange& exchange) {
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
  if (std::string_view(request.method) == "PUT") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Exchange::on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Exchange::on_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange.detail.data());
}

Response response_of(CURL* curl, std::string body) {
  Response response = {.body = std::move(body)};
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr) {
    response.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }
  return response;
}

Failure failure_of(CURLcode code, const Exchange& exchange, const Config& config) {
  std::string detail = exchange.detail[0] != 0 ? exchange.detail.data() : curl_easy_strerror(code);
  if (code == CURLE_ABORTED_BY_CALLBACK) detail = "it timed out";
  if (code == CURLE_WRITE_ERROR) detail = "it sent far more than was asked for";
  const bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
  return {{Code::kUnavailable,
           fmt::format("no answer from {}: {}", config.bucket_url, detail),
           {},
           untrusted ? "set AWS_CA_BUNDLE to a file with the certificate of its authority"
                     : "check the network, AWS_ENDPOINT_URL and AWS_REGION"},
          !untrusted && code != CURLE_URL_MALFORMAT};
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Transport::Transport(const Config& config) : config_(config) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  VARVE_CHECK(kStarted == CURLE_OK);
}

std::expected<Response, Failure> Transport::send(const Request& request, Millis deadline) {
  Exchange exchange = {request.max_answer_bytes, config_.stall, deadline};
  const HeaderList headers = headers_of(config_, request);
  Handle handle = take_handle();
  CURL* curl = handle.get();
  set_connection(curl, config_);
  set_request(curl, request, exchange);
  curl_easy_setopt(curl, CURLOPT_URL, url_of(config_, request).c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());

  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    // Whatever broke this connection has probably broken those that are idle.
    const std::scoped_lock lock(mutex_);
    idle_.clear();
    return std::unexpected(failure_of(code, exchange, config_));
  }
  Response response = response_of(curl, std::move(exchange.body));
  give_back(std::move(handle));
  return response;
}

void Transport::Close::operator()(void* handle) const { curl_easy_cleanup(handle); }

Transport::Handle Transport::take_handle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(curl_easy_init());
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  VARVE_CHECK(handle != nullptr);
  return handle;
}

void Transport::give_back(Handle handle) {
  curl_easy_reset(handle.get());
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(handle));
}

}  // namespace varve::net::s3
