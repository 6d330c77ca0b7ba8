#include "net/http/server.h"

namespace varve::net {
namespace {

class HandlerErrand final : public HttpErrand {
 public:
  explicit HandlerErrand(const HttpHandler& handler) : handler_(handler) {}

  [[nodiscard]] std::optional<std::size_t> body_bytes() const override { return kSmallBodyBytes; }
  HttpResponse answer(const HttpRequest& request) override { return handler_(request); }
  HttpResponse refuse(const HttpRequest& /*request*/, Error error) override {
    const unsigned status = error.code == Code::kLimit ? 413 : 400;
    return HttpResponse::text(error.code == Code::kBusy ? 503 : status, error.message());
  }

 private:
  const HttpHandler& handler_;
};

}  // namespace

std::unique_ptr<TcpServer> serve_http(TcpListener listener, HttpHandler handler,
                                      HttpOptions options) {
  return serve_http_errands(
      std::move(listener),
      [handler = std::move(handler)](const HttpRequest&) {
        return std::make_unique<HandlerErrand>(handler);
      },
      std::move(options));
}

}  // namespace varve::net
