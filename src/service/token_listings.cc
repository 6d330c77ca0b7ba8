#include "service/token_listings.h"

namespace varve::service {
namespace {

bool caller_reads(const Caller& caller, std::string_view database) {
  return !caller || caller->right_on(database) >= auth::Right::kRead;
}

}  // namespace

std::vector<std::string> readable_databases(const engine::Engine& engine, const Caller& caller) {
  std::vector<std::string> names = engine.list_databases();
  std::erase_if(names, [&](const std::string& name) { return !caller_reads(caller, name); });
  return names;
}

std::string visible_trouble(std::string trouble, const Caller& caller) {
  if (trouble.empty() || caller_reads(caller, auth::kEveryDatabase)) return trouble;
  return "something is failing; a token that reads every database is told what";
}

ServerStatus server_status(const Host& host, const Caller& caller) {
  ServerStatus status = server_status(host);
  status.databases = readable_databases(host.engine, caller).size();
  status.trouble = visible_trouble(std::move(status.trouble), caller);
  return status;
}

}  // namespace varve::service
