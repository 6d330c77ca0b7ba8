#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/output/printer.h"
#include "engine/options.h"
#include "net/grpc/client.h"
#include "service/service.h"

namespace varve::engine {
class Engine;
}

namespace varve::cli {

struct Session {
  service::Service& service;
  Format format = Format::kTable;
  Limits limits;
  // What the service is on: one of these.
  engine::Engine* engine = nullptr;
  const net::RemoteOptions* remote = nullptr;
};

// A command that works alike on a server (--server) and on a folder (--data).
class ClientCommand : public Command {
 public:
  ClientCommand() { options_.create = false; }

  Parameters parameters() final;
  [[nodiscard]] Status validate() const override;
  Status run() final;

 protected:
  virtual Parameters own_parameters() { return {}; }
  // Runs before the folder is opened or the server is called, and may change how.
  virtual Status prepare(engine::Options& /*options*/) { return {}; }
  // Whether stale reads would do harm, so that --sync goes without saying.
  [[nodiscard]] virtual bool needs_sync() const { return false; }
  virtual Status execute(const Session& session) = 0;
  [[nodiscard]] bool opens_folder() const { return !folder_.empty(); }

 private:
  std::string folder_;
  net::RemoteOptions remote_;
  Format format_ = Format::kTable;
  engine::Options options_;
  std::string_view folder_only_option_;  // one that was given, if any was
};

// One whose first argument is a database's name, followed by more_parameters().
class DatabaseCommand : public ClientCommand {
 protected:
  Parameters own_parameters() override;
  virtual Parameters more_parameters() { return {}; }
  [[nodiscard]] const std::string& database() const { return database_; }

 private:
  std::string database_;
};

Parameter database_argument(std::string& target);
Parameter entity_argument(std::string& target);
Parameter as_of_option(std::optional<service::Moment>& target);

}  // namespace varve::cli
