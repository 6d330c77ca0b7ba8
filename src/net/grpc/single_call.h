#pragma once

#include <optional>
#include <string>
#include <utility>

#include "net/grpc/method.h"

namespace varve::net {

// A call that has one request, and keeps its response.
class SingleCall final : public Call {
 public:
  SingleCall(std::string request, service::Caller caller, const Cancellation& stop)
      : request_(std::move(request)), caller_(std::move(caller)), stop_(stop) {}

  [[nodiscard]] const service::Caller& caller() const override { return caller_; }
  [[nodiscard]] const Cancellation& stop() const override { return stop_; }
  Result<std::optional<std::string>> read() override {
    return std::exchange(request_, std::nullopt);
  }
  void send(std::string message) override { response = std::move(message); }
  Status wait_for_room() override { return {}; }
  void send_last(std::string message) override { response = std::move(message); }

  std::string response;

 private:
  std::optional<std::string> request_;
  service::Caller caller_;
  const Cancellation& stop_;
};

}  // namespace varve::net
