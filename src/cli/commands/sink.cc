#include <fmt/format.h>

#include <array>

#include "cli/client/client_command.h"
#include "cli/options/sink_settings.h"
#include "cli/options/timeout.h"
#include "cli/output/output.h"
#include "cli/sinks.h"
#include "cli/text.h"
#include "net/grpc/sink_calls.h"

namespace varve::cli {
namespace {

using edn::Form;
using SinkChange = v1::ChangeSinkRequest;

class SinkCommand : public DatabaseCommand {
 protected:
  virtual Status act(service::Sinks& sinks, Format format) = 0;

  [[nodiscard]] Status validate() const override {
    if (!connectors_.empty() && !opens_folder()) {
      return fail(Code::kInvalid, "a server has its own settings", "--connectors",
                  "give this to `varve serve`, or use --data");
    }
    return ClientCommand::validate();
  }

  [[nodiscard]] v1::SinkName sink_name() const {
    v1::SinkName name;
    name.set_database(database());
    name.set_name(name_);
    return name;
  }
  Parameter sink_argument() { return argument("NAME", "The sink's name", name_); }

  [[nodiscard]] Status print_done(Format format, std::string_view done) const {
    return print_outcome(format, fmt::format("{} {}", done, name_),
                         {{"database", Form::string(database())}, {"name", Form::string(name_)}});
  }

 private:
  Parameters own_parameters() final {
    Parameters all = DatabaseCommand::own_parameters();
    append(all, {connectors_option(connectors_)}, "Settings, with --data");
    return all;
  }

  Status execute(const Session& session) final {
    const auto sinks = session.engine != nullptr ? run_sinks(*session.engine, connectors_,
                                                             sink::Supervisor::Mode::kWhenAwaited)
                                                 : net::remote_sinks(*session.remote);
    return act(*sinks, session.format);
  }

  std::string name_;
  std::string connectors_;
};

class SinkAdd final : public SinkCommand {
  Parameters more_parameters() override {
    Parameters all = reader_.parameters();
    all.insert(all.begin(), sink_argument());
    return all;
  }

  [[nodiscard]] Status validate() const override {
    VARVE_TRY(reader_.validate());
    return SinkCommand::validate();
  }

  Status act(service::Sinks& sinks, Format format) override {
    v1::AddSinkRequest request;
    *request.mutable_sink() = sink_name();
    VARVE_ASSIGN(*request.mutable_settings(), reader_.settings());
    VARVE_TRY(sinks.add(request, Cancellation()));
    return print_done(format, "added");
  }

  SinkSettingsReader reader_;
};

class SinkList final : public SinkCommand {
  Status act(service::Sinks& sinks, Format format) override {
    VARVE_ASSIGN(const v1::ListSinksResponse listed, sinks.list(database()));
    const auto printer = records_printer(format, {"name", "state", "t", "lag", "error"});
    for (const v1::SinkStatus& sink : listed.sinks()) {
      VARVE_TRY(printer->row(std::array{Form::string(sink.name()), Form::string(sink.state()),
                                        count_form(sink.t()), count_form(sink.lag()),
                                        text_or_nil(sink.error())}));
    }
    return printer->finish();
  }
};

class SinkWait final : public SinkCommand {
  Parameters more_parameters() override { return {sink_argument(), timeout_option(timeout_)}; }

  Status act(service::Sinks& sinks, Format format) override {
    const v1::SinkName name = sink_name();
    const Timeout timeout(timeout_);
    const Result<v1::SinkStatus> status = sinks.wait(name, timeout.cancellation());
    if (!status && timeout.has_passed()) {
      return fail(Code::kTimeout, "the sink has not caught up in time", "--timeout",
                  "see `varve sink list`");
    }
    VARVE_TRY(status);
    return print_outcome(format, fmt::format("{} is at t {}", name.name(), status->t()),
                         {{"name", Form::string(name.name())}, {"t", count_form(status->t())}});
  }

  std::optional<Millis> timeout_;
};

class SinkVerify final : public SinkCommand {
  Parameters more_parameters() override { return {sink_argument()}; }

  Status act(service::Sinks& sinks, Format format) override {
    const v1::SinkName name = sink_name();
    const auto printer = records_printer(format, {"table", "key", "problem", "columns"});
    v1::SinkFinding::Summary summary;
    const auto show = [&](const v1::SinkFinding& finding) -> Status {
      if (finding.has_summary()) {
        summary = finding.summary();
        return {};
      }
      const v1::SinkFinding::Row& row = finding.row();
      return printer->row(std::array{Form::string(row.table()), Form::string(row.key_json()),
                                     Form::string(row.problem()), texts_form(row.columns())});
    };
    VARVE_TRY(sinks.verify(name, show, Cancellation()));
    if (summary.differing() > 0 || format != Format::kTable) VARVE_TRY(printer->finish());
    VARVE_TRY(flush_out());
    if (summary.differing() == 0) {
      tell(fmt::format("{} equals the source at t {}: {}", name.name(), summary.t(),
                       counted(summary.rows(), "row")));
      return {};
    }
    return fail(Code::kConflict,
                fmt::format("{} differs from the source at t {} in {}", name.name(), summary.t(),
                            counted(summary.differing(), "row")),
                {}, fmt::format("run `varve sink backfill {} {}`", name.database(), name.name()));
  }
};

template <SinkChange::Change kChange>
class SinkChanger final : public SinkCommand {
  Parameters more_parameters() override { return {sink_argument()}; }

  Status act(service::Sinks& sinks, Format format) override {
    constexpr std::array kDone{"", "paused", "resumed", "backfilling", "removed"};
    SinkChange request;
    *request.mutable_sink() = sink_name();
    request.set_change(kChange);
    VARVE_TRY(sinks.change(request));
    return print_done(format, kDone[kChange]);
  }
};

const Registration kSinkGroup({"sink", "Keep other stores up to date", "varve sink list lakes"});
const Registration kSinkAdd({"sink add", "Start copying a database's tables to another store",
                             "varve sink add lakes copy postgresql://app@localhost/lakes "
                             "--password env:COPY_PASSWORD",
                             make<SinkAdd>});
const Registration kSinkList({"sink list", "Show each sink's state, position, lag and last error",
                              "varve sink list lakes --format json", make<SinkList>});
const Registration kSinkWait({"sink wait", "Wait until a sink has every transaction so far",
                              "varve sink wait lakes copy --timeout 1m", make<SinkWait>});
const Registration kSinkVerify({"sink verify", "List the rows in which a destination differs",
                                "varve sink verify lakes copy", make<SinkVerify>});
const Registration kSinkPause({"sink pause", "Stop a sink until it is resumed",
                               "varve sink pause lakes copy",
                               make<SinkChanger<SinkChange::PAUSE>>});
const Registration kSinkResume({"sink resume", "Go on with a sink that is paused or has stopped",
                                "varve sink resume lakes copy",
                                make<SinkChanger<SinkChange::RESUME>>});
const Registration kSinkBackfill({"sink backfill",
                                  "Replace a destination's rows with a new snapshot",
                                  "varve sink backfill lakes copy",
                                  make<SinkChanger<SinkChange::BACKFILL>>});
const Registration kSinkRemove({"sink remove", "Remove a sink, leaving its destination as it is",
                                "varve sink remove lakes copy",
                                make<SinkChanger<SinkChange::REMOVE>>});

}  // namespace
}  // namespace varve::cli
