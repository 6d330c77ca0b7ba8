#pragma once

#include "net/http/server.h"

// Requests from bytes, and responses to bytes.
namespace varve::net {

// A request, and how to answer it.
struct Exchange {
  bool keep_alive = false;
  bool takes_chunks = false;  // HTTP/1.0 does not, and a produced body then ends the connection
  bool head_only = false;
  bool wants_websocket = false;
  bool awaits_continue = false;
  std::optional<std::uint64_t> body_size;  // unknown if the body comes in chunks
  HttpRequest request;
};

// Finds the requests in one connection's bytes: a head, then its body, and so on. Reading gives
// nothing while bytes are missing. After an error (Code::kLimit or kInvalid) it is of no use.
class RequestReader {
 public:
  RequestReader();
  ~RequestReader();

  void take(std::string_view bytes) { unparsed_ += bytes; }
  Result<std::optional<Exchange>> read_head();
  // For a body in chunks, before it is read.
  void limit_body(std::size_t bytes);
  Result<std::optional<std::string>> read_body();
  // Frees all that it holds.
  void clear();
  // The bytes that it has taken of requests that are not yet read whole.
  [[nodiscard]] std::size_t held() const { return parsed_ + unparsed_.size(); }

 private:
  struct Parser;

  Status parse(bool (*done)(const Parser&));

  std::unique_ptr<Parser> parser_;  // null between requests
  std::size_t parsed_ = 0;
  std::string unparsed_;
};

using ByteSink = std::function<Status(std::string_view)>;

Status send_response(const ByteSink& send, const Exchange& exchange, const HttpResponse& response);

}  // namespace varve::net
