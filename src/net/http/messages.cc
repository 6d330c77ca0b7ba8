#include "net/http/messages.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <limits>
#include <ranges>
#include "base/escape.h"

namespace varve::net {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

constexpr std::size_t kPieceBytes = 256 << 10;
constexpr std::uint32_t kMostHeadBytes = 32 << 10;
constexpr std::size_t kMostUnparsedBytes = 64 << 10;

std::pair<std::string_view, std::string_view> cut_at(std::string_view text, char mark) {
  const std::size_t at = text.find(mark);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

HttpRequest request_of(const http::request<http::string_body>& message) {
  const auto [path, query] = cut_at(message.target(), '?');
  HttpRequest request{
      .method = message.method() == http::verb::head ? "GET" : std::string(message.method_string()),
      .path = percent_decode(path, '+')};
  for (const auto part : std::views::split(path, '/') | std::views::drop(1)) {
    request.segments.push_back(percent_decode({part.begin(), part.end()}, '+'));
  }
  for (const auto part : std::views::split(query, '&')) {
    const auto [name, value] = cut_at({part.begin(), part.end()}, '=');
    const auto [entry, is_new] =
        request.query.emplace(percent_decode(name, ' '), percent_decode(value, ' '));
    if (!is_new && !name.empty()) request.repeated_parameter = entry->first;
  }
  for (const auto& field : message) {
    std::string name(field.name_string());
    absl::AsciiStrToLower(&name);
    const auto [entry, is_new] = request.headers.try_emplace(std::move(name));
    entry->second.append(is_new ? "" : ", ").append(field.value().data(), field.value().size());
  }
  return request;
}

class ChunkWriter final : public HttpResponse::Chunks {
 public:
  ChunkWriter(const ByteSink& send, std::string head, bool framed)
      : send_(send), head_(std::move(head)), framed_(framed) {}

  Status write(std::string_view bytes) override {
    if (!head_.empty()) state_ = send_(std::exchange(head_, {}));
    // An empty chunk would be the last, and nothing may follow one that was sent in part.
    while (state_ && !bytes.empty()) {
      const std::string_view piece = bytes.substr(0, kPieceBytes);
      state_ = framed_ ? send_(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece)) : send_(piece);
      bytes.remove_prefix(piece.size());
    }
    return state_;
  }

  Status finish() {
    VARVE_TRY(write({}));
    return framed_ ? send_("0\r\n\r\n") : Status();
  }

 private:
  const ByteSink& send_;
  std::string head_;  // until it is sent
  const bool framed_;
  Status state_;
};

Status send_stream(const ByteSink& send, const HttpResponse::Stream& stream) {
  for (std::uint64_t sent = 0; sent < stream.size;) {
    const std::size_t wanted = std::min<std::uint64_t>(kPieceBytes, stream.size - sent);
    VARVE_ASSIGN(const std::string piece, stream.read(sent, wanted));
    if (piece.empty()) return fail(Code::kIo, "the body is shorter than was announced");
    VARVE_TRY(send(piece));
    sent += piece.size();
  }
  return {};
}

bool has_no_body(const HttpResponse& response) {
  return response.status == 204 || response.status == 304;
}

std::string head_of(const HttpResponse& response, const Exchange& exchange) {
  const std::string_view reason = http::obsolete_reason(http::int_to_status(response.status));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, reason);
  for (auto [name, value] : response.headers) {
    std::ranges::replace_if(value, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
    head += name + ": " + value + "\r\n";
  }
  if (response.produce) {
    if (exchange.takes_chunks) head += "Transfer-Encoding: chunked\r\n";
  } else if (!has_no_body(response)) {
    head += fmt::format("Content-Length: {}\r\n",
                        response.stream ? response.stream->size : response.body.size());
  }
  return head + (exchange.keep_alive ? "Connection: keep-alive" : "Connection: close") + "\r\n\r\n";
}

std::unexpected<Error> unreadable_request(const beast::error_code& error) {
  const bool large = error == http::error::body_limit || error == http::error::header_limit ||
                     error == http::error::buffer_overflow;
  return fail(large ? Code::kLimit : Code::kInvalid,
              "the request cannot be read: " + error.message());
}

}  // namespace

std::optional<std::string_view> HttpRequest::parameter(std::string_view name) const {
  const auto found = query.find(name);
  if (found == query.end()) return std::nullopt;
  return found->second;
}

std::string_view HttpRequest::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse HttpResponse::text(unsigned status, std::string line) {
  return {status,
          {{"Content-Type", "text/plain; charset=utf-8"}, {"X-Content-Type-Options", "nosniff"}},
          std::move(line) + "\n"};
}

struct RequestReader::Parser : http::request_parser<http::string_body> {};

RequestReader::RequestReader() = default;
RequestReader::~RequestReader() = default;

Status RequestReader::parse(bool (*done)(const Parser&)) {
  while (!done(*parser_) && !unparsed_.empty()) {
    beast::error_code error;
    const std::size_t used = parser_->put(boost::asio::buffer(unparsed_), error);
    unparsed_.erase(0, used);
    parsed_ += used;
    if (error == http::error::need_more) {
      if (unparsed_.size() <= kMostUnparsedBytes) break;
      error = http::error::buffer_overflow;
    }
    if (error) return unreadable_request(error);
  }
  return {};
}

Result<std::optional<Exchange>> RequestReader::read_head() {
  if (!parser_) {
    if (unparsed_.empty()) return std::nullopt;
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMostHeadBytes);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
  }
  VARVE_TRY(parse([](const Parser& parser) { return parser.is_header_done(); }));
  if (!parser_->is_header_done()) return std::nullopt;

  const auto& head = parser_->get();
  // A proxy in front might find the request's end elsewhere than we do.
  if (head.count(http::field::transfer_encoding) > 0 && !parser_->chunked()) {
    return unreadable_request(http::error::bad_transfer_encoding);
  }
  return Exchange{
      .keep_alive = parser_->keep_alive(),
      .takes_chunks = head.version() >= 11,
      .head_only = head.method() == http::verb::head,
      .wants_websocket = parser_->upgrade() && head.method() == http::verb::get &&
                         beast::iequals(head["upgrade"], "websocket"),
      .awaits_continue = head.version() >= 11 && beast::iequals(head["expect"], "100-continue"),
      .body_size = parser_->chunked() ? std::optional<std::uint64_t>()
                                      : parser_->content_length().value_or(0),
      .request = request_of(head)};
}

void RequestReader::clear() {
  parser_.reset();
  parsed_ = 0;
  std::string().swap(unparsed_);
}

void RequestReader::limit_body(std::size_t bytes) { parser_->body_limit(bytes); }

Result<std::optional<std::string>> RequestReader::read_body() {
  parser_->eager(true);
  VARVE_TRY(parse([](const Parser& parser) { return parser.is_done(); }));
  if (!parser_->is_done()) return std::nullopt;
  const auto parser = std::move(parser_);
  parsed_ = 0;
  unparsed_.shrink_to_fit();
  return std::move(parser->get().body());
}

Status send_response(const ByteSink& send, const Exchange& exchange, const HttpResponse& response) {
  const std::string head = head_of(response, exchange);
  if (exchange.head_only || has_no_body(response)) return send(head);
  if (response.produce) {
    ChunkWriter chunks(send, head, exchange.takes_chunks);
    VARVE_TRY(response.produce(chunks));
    return chunks.finish();
  }
  if (!response.stream && response.body.size() <= kSmallBodyBytes) {
    return send(head + response.body);
  }
  VARVE_TRY(send(head));
  return response.stream ? send_stream(send, *response.stream) : send(response.body);
}

}  // namespace varve::net
