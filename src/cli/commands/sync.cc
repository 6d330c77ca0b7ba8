#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "cli/client/client_command.h"
#include "cli/output/output.h"
#include "cli/text.h"
#include "net/grpc/sync_calls.h"
#include "service/sync_warnings.h"

namespace varve::cli {
namespace {

using edn::Form;

Parameter utf8_argument(std::string_view name, std::string_view help, std::string& target) {
  return {name, "", help, into_utf8(target), Parameter::Use::kRequired};
}

class SyncCommand : public DatabaseCommand {
 protected:
  virtual Status act(service::DeviceSync& devices, const Session& session) = 0;

  // `subject` is the table or the device.
  Status make(service::DeviceSync& devices, v1::SyncChange change, Format format,
              std::string_view done, Field subject) const {
    change.set_database(database());
    VARVE_ASSIGN(const v1::SyncOutcome outcome, devices.change(change, {}));
    const std::string& name = subject.value.text();
    const std::string message = outcome.committed() ? fmt::format("{} {}", done, name)
                                                    : fmt::format("{} is {} already", name, done);
    return print_outcome(format, message,
                         {{"database", Form::string(database())},
                          std::move(subject),
                          {"t", count_form(outcome.t())},
                          {"changed", Form::boolean(outcome.committed())}});
  }

 private:
  Status execute(const Session& session) final {
    const auto devices = session.engine != nullptr
                             ? service::local_device_sync(*session.engine, nullptr)
                             : net::remote_device_sync(*session.remote);
    return act(*devices, session);
  }
};

class SyncEnable final : public SyncCommand {
  Parameters more_parameters() override {
    return {
        utf8_argument("TABLE", "The table; its earlier settings are replaced whole", table_),
        {"--read", "RULE", "A SQL condition: the rows that a user may read (none)",
         into_utf8(read_)},
        {"--write", "RULE", "A SQL condition: the rows that a user may write (none)",
         into_utf8(write_)},
        {"--columns", "COL,...", "The columns that devices get (all, also later ones)",
         [this](std::string_view text) { return add_columns(text); }, Parameter::Use::kRepeated}};
  }

  Status add_columns(std::string_view list) {
    if (list.empty()) return fail(Code::kInvalid, "the value is empty");
    for (const auto part : std::views::split(list, ',')) {
      std::string_view name(part.begin(), part.end());
      name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
      name = name.substr(0, name.find_last_not_of(' ') + 1);
      if (name.empty()) return fail(Code::kInvalid, quote(list) + " has an empty name");
      VARVE_TRY(into_utf8(columns_.emplace_back())(name));
    }
    return {};
  }

  Status act(service::DeviceSync& devices, const Session& session) override {
    v1::SyncChange change;
    v1::SyncedTable& table = *change.mutable_enable();
    table.set_name(table_);
    if (!read_.empty()) table.set_read(read_);
    if (!write_.empty()) table.set_write(write_);
    for (const std::string& column : columns_) table.add_columns(column);
    VARVE_ASSIGN(const v1::SyncDescription before, devices.describe(database()));
    VARVE_ASSIGN(const auto tables, session.service.tables({.database = database()}));
    VARVE_TRY(make(devices, change, session.format, "enabled", {"table", Form::string(table_)}));
    for (const std::string& warning : service::enable_warnings(table, before, tables)) {
      tell(warning);
    }
    return {};
  }

  std::string table_;
  std::string read_;
  std::string write_;
  std::vector<std::string> columns_;
};

class SyncDisable final : public SyncCommand {
  Parameters more_parameters() override { return {utf8_argument("TABLE", "The table", table_)}; }

  Status act(service::DeviceSync& devices, const Session& session) override {
    v1::SyncChange change;
    change.set_disable(table_);
    return make(devices, std::move(change), session.format, "disabled",
                {"table", Form::string(table_)});
  }

  std::string table_;
};

class SyncRevoke final : public SyncCommand {
  Parameters more_parameters() override {
    return {utf8_argument("DEVICE", "Its id, as `varve sync clients` shows it", device_)};
  }

  Status act(service::DeviceSync& devices, const Session& session) override {
    v1::SyncChange change;
    change.set_revoke(device_);
    return make(devices, std::move(change), session.format, "revoked",
                {"device", Form::string(device_)});
  }

  std::string device_;
};

class SyncList final : public SyncCommand {
  Status act(service::DeviceSync& devices, const Session& session) override {
    VARVE_ASSIGN(const v1::SyncDescription description, devices.describe(database()));
    const auto printer = records_printer(session.format, {"table", "read", "write", "columns"});
    for (const v1::SyncedTable& table : description.tables()) {
      const Form columns = nests(session.format) && !table.columns().empty()
                               ? texts_form(table.columns())
                               : text_or_nil(fmt::to_string(fmt::join(table.columns(), ",")));
      VARVE_TRY(printer->row(std::array{Form::string(table.name()), text_or_nil(table.read()),
                                        text_or_nil(table.write()), columns}));
    }
    return printer->finish();
  }
};

class SyncClients final : public SyncCommand {
  Status act(service::DeviceSync& devices, const Session& session) override {
    const auto printer =
        records_printer(session.format, {"device", "user", "connected", "revoked", "subscriptions",
                                         "last_write", "refusals", "last_refusal"});
    const auto show = [&](const v1::DeviceStatus& device) {
      return printer->row(std::array{
          Form::string(device.id()), Form::string(device.user()), Form::boolean(device.connected()),
          Form::boolean(device.revoked()), count_form(device.subscriptions()),
          device.has_last_write() ? instant_form(device.last_write()) : Form(),
          count_form(device.refusals()), text_or_nil(device.last_refusal())});
    };
    VARVE_TRY(devices.list_devices(database(), show, Cancellation()));
    return printer->finish();
  }
};

class SyncCodegen final : public SyncCommand {
  [[nodiscard]] bool needs_sync() const override { return true; }

  Status act(service::DeviceSync& devices, const Session& session) override {
    VARVE_ASSIGN(const v1::SyncDescription description, devices.describe(database()));
    if (description.schema_version().empty()) {
      return fail(Code::kNotFound, "no table of " + quote(database()) + " syncs", {},
                  "run `varve sync enable` first");
    }
    if (session.format == Format::kTable) return write_out(description.client_module());
    return print_record(session.format,
                        {{"schema_version", Form::string(description.schema_version())},
                         {"module", Form::string(description.client_module())}});
  }
};

const Registration kSyncGroup({"sync", "Sync tables with SQLite on devices",
                               "varve sync list notes"});
const Registration kSyncEnable(
    {"sync enable", "Let devices have a table, or change its rules or columns",
     "varve sync enable notes note --read 'owner = auth.sub' --write 'owner = auth.sub'",
     make<SyncEnable>});
const Registration kSyncDisable({"sync disable", "Stop syncing a table, and empty it on devices",
                                 "varve sync disable notes note", make<SyncDisable>});
const Registration kSyncList({"sync list", "Show the synced tables, with their rules and columns",
                              "varve sync list notes --format json", make<SyncList>});
const Registration kSyncClients({"sync clients",
                                 "Show each device, its user and its refused writes",
                                 "varve sync clients notes", make<SyncClients>});
const Registration kSyncRevoke({"sync revoke", "Disconnect a device, and refuse it from now on",
                                "varve sync revoke notes 0b0e7a52-5d1c-4c57-9a43-6f1f4f0c8d21",
                                make<SyncRevoke>});
const Registration kSyncCodegen({"sync codegen", "Write the client's typed schema, in TypeScript",
                                 "varve sync codegen notes > schema.ts", make<SyncCodegen>});

}  // namespace
}  // namespace varve::cli
