#include "net/grpc/patrol.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

namespace varve::net {

Patrol::Patrol() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Patrol::add(Visit visit) {
  const std::scoped_lock lock(mutex_);
  added_.push_back(std::move(visit));
}

void Patrol::run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kRound{250};
  std::vector<Visit> visits;
  while (!stop.stop_requested()) {
    std::erase_if(visits, [](const Visit& visit) { return !visit(); });
    std::unique_lock lock(mutex_);
    stopped_.wait_for(lock, stop, kRound, [] { return false; });
    std::ranges::move(added_, std::back_inserter(visits));
    added_.clear();
  }
}

}  // namespace varve::net
