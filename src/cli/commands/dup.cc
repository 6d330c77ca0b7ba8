#include <fmt/format.h>

#include <array>

#include "cli/client/client_command.h"
#include "cli/options/timeout.h"
#include "cli/output/output.h"
#include "cli/text.h"
#include "duplication/site.h"
#include "net/grpc/duplication_calls.h"

namespace varve::cli {
namespace {

using edn::Form;
using SkippedRanges = google::protobuf::RepeatedPtrField<v1::SkippedRange>;

template <typename Response>
Result<Response> unless_refused(Result<Response> response) {
  if (!response) return response;
  const v1::DuplicationVerdict& verdict = response->verdict();
  if (verdict.err() == v1::DuplicationVerdict::ERR_OK) return response;
  const bool invalid = verdict.err() == v1::DuplicationVerdict::ERR_INVALID_PARAMETERS;
  return fail(invalid ? Code::kConflict : Code::kNotFound, verdict.hint(), {}, verdict.remedy());
}

Result<v1::QueryDuplicationResponse> query_duplications(service::Duplications& duplications,
                                                        const std::string& database) {
  v1::QueryDuplicationRequest request;
  request.set_database(database);
  return unless_refused(duplications.query(request));
}

std::string ranges_text(const SkippedRanges& ranges) {
  std::string text;
  for (const v1::SkippedRange& range : ranges) {
    text += fmt::format("{}{}-{}", text.empty() ? "" : " ", range.first(), range.last());
  }
  return text;
}

Form ranges_form(const SkippedRanges& ranges, Format format) {
  if (!nests(format)) return text_or_nil(ranges_text(ranges));
  std::vector<Form> pairs;
  for (const v1::SkippedRange& range : ranges) {
    pairs.push_back(Form::vector({count_form(range.first()), count_form(range.last())}));
  }
  return Form::vector(std::move(pairs));
}

Result<v1::DuplicationFailMode> parse_fail_mode(std::string_view text) {
  if (text == "slow") return v1::FAIL_SLOW;
  if (text == "skip") return v1::FAIL_SKIP;
  if (text == "fast") return v1::FAIL_FAST;
  return fail(Code::kInvalid, quote(text) + " is not a fail mode", {}, "use slow, skip or fast");
}

class DupCommand : public DatabaseCommand {
 protected:
  Parameters more_parameters() override { return {remote_argument()}; }
  virtual Status act(service::Duplications& duplications, Format format) = 0;

  Parameter remote_argument() {
    return argument("REMOTE", "The follower's cluster, as in the server's --remote", remote_);
  }

  template <typename Request>
  [[nodiscard]] Request request_for_remote() const {
    Request request;
    request.set_database(database());
    request.set_remote(remote_);
    return request;
  }

  [[nodiscard]] Status print_done(Format format, std::string_view message,
                                  std::vector<Field> fields = {}) const {
    fields.insert(fields.begin(),
                  {{"database", Form::string(database())}, {"remote", Form::string(remote_)}});
    return print_outcome(format, fmt::format("{} to {}: {}", database(), remote_, message),
                         std::move(fields));
  }

 private:
  Status execute(const Session& session) final {
    if (session.engine == nullptr) {
      return act(*net::remote_duplications(*session.remote), session.format);
    }
    return act(*service::local_duplications({*session.engine}, nullptr), session.format);
  }

  std::string remote_;
};

class DupAdd final : public DupCommand {
  Parameters more_parameters() override {
    return {remote_argument(),
            flag("--no-checkpoint", "Replay the log instead of copying a checkpoint", replay_)};
  }

  Status act(service::Duplications& duplications, Format format) override {
    auto request = request_for_remote<v1::AddDuplicationRequest>();
    request.set_no_checkpoint(replay_);
    VARVE_ASSIGN(const auto added, unless_refused(duplications.add(request)));
    return print_done(format, fmt::format("duplication {}", added.dupid()),
                      {{"dupid", Form::integer(added.dupid())}});
  }

  bool replay_ = false;
};

class DupList final : public DupCommand {
  Parameters more_parameters() override { return {}; }

  Status act(service::Duplications& duplications, Format format) override {
    VARVE_ASSIGN(const auto listed, query_duplications(duplications, database()));
    const auto printer = records_printer(
        format, {"dupid", "remote", "status", "fail_mode", "confirmed", "lag", "error", "skipped"});
    for (const v1::DuplicationEntry& entry : listed.entries()) {
      VARVE_TRY(printer->row(
          std::array{Form::integer(entry.dupid()), Form::string(entry.remote()),
                     Form::string(v1::DuplicationStatus_Name(entry.status())),
                     Form::string(v1::DuplicationFailMode_Name(entry.fail_mode())),
                     Form::integer(entry.confirmed()), count_form(entry.lag()),
                     text_or_nil(entry.error()), ranges_form(entry.skipped(), format)}));
    }
    VARVE_TRY(printer->finish());
    if (format != Format::kTable) return {};
    VARVE_TRY(flush_out());
    if (!listed.writer().empty()) {
      const bool follows = !listed.source().empty();
      tell(fmt::format("{} is read-only here: it {} {}", database(),
                       follows ? "follows" : "was handed over to",
                       follows ? listed.source() : listed.writer()));
    }
    if (!listed.skipped().empty()) {
      tell("its log here lacks the skipped transactions " + ranges_text(listed.skipped()));
    }
    return {};
  }
};

class DupRole final : public DupCommand {
  Parameters more_parameters() override { return {}; }

  Status act(service::Duplications& duplications, Format format) override {
    VARVE_ASSIGN(const auto listed, query_duplications(duplications, database()));
    return print_record(format, {{"role", Form::string(listed.role())},
                                 {"source", text_or_nil(listed.source())},
                                 {"writer", text_or_nil(listed.writer())},
                                 {"skipped", ranges_form(listed.skipped(), format)}});
  }
};

class DupWait final : public DupCommand {
  Parameters more_parameters() override { return {remote_argument(), timeout_option(timeout_)}; }

  Status act(service::Duplications& duplications, Format format) override {
    const auto request = request_for_remote<v1::WaitForDuplicationRequest>();
    const Timeout timeout(timeout_);
    const Result<v1::DuplicationEntry> entry = duplications.wait(request, timeout.cancellation());
    if (!entry && timeout.has_passed()) {
      return fail(Code::kTimeout, "the follower has not caught up in time", "--timeout",
                  fmt::format("see `varve dup list {}`", database()));
    }
    VARVE_TRY(entry);
    const T t = entry->basis() - entry->lag();
    return print_done(format, fmt::format("at t {}", t), {{"t", count_form(t)}});
  }

  std::optional<Millis> timeout_;
};

template <v1::DuplicationStatus kStatus>
class DupChanger final : public DupCommand {
  Status act(service::Duplications& duplications, Format format) override {
    auto request = request_for_remote<v1::ModifyDuplicationRequest>();
    request.set_status(kStatus);
    VARVE_TRY(unless_refused(duplications.modify(request)));
    const std::string& name = v1::DuplicationStatus_Name(kStatus);
    return print_done(format, name, {{"status", Form::string(name)}});
  }
};

class DupFailMode final : public DupCommand {
  Parameters more_parameters() override {
    return {remote_argument(),
            {"MODE", "", "slow retries forever, skip jumps to a checkpoint, fast halts",
             into(mode_, parse_fail_mode), Parameter::Use::kRequired}};
  }

  Status act(service::Duplications& duplications, Format format) override {
    auto request = request_for_remote<v1::ModifyDuplicationRequest>();
    request.set_fail_mode(mode_);
    VARVE_TRY(unless_refused(duplications.modify(request)));
    const std::string& name = v1::DuplicationFailMode_Name(mode_);
    return print_done(format, name, {{"fail_mode", Form::string(name)}});
  }

  v1::DuplicationFailMode mode_ = v1::FAIL_SLOW;
};

class DupPromote final : public DupCommand {
  Parameters more_parameters() override {
    return {flag("--force", "Go on even if the source cannot be drained", force_)};
  }

  Status act(service::Duplications& duplications, Format format) override {
    v1::PromoteDatabaseRequest request;
    request.set_database(database());
    request.set_force(force_);
    VARVE_ASSIGN(const auto promoted, duplications.promote(request, Cancellation()));
    std::string message = fmt::format("{} is writable, at t {}", database(), promoted.basis());
    if (promoted.drained()) {
      message += fmt::format("; {} is drained and read-only", promoted.source());
    } else if (promoted.retired()) {
      message += fmt::format("; {} is read-only, but was not drained", promoted.source());
    } else if (!promoted.source().empty()) {
      message += fmt::format("; {} was not drained, and may still take writes", promoted.source());
    }
    return print_outcome(format, message,
                         {{"database", Form::string(database())},
                          {"t", count_form(promoted.basis())},
                          {"source", text_or_nil(promoted.source())},
                          {"drained", Form::boolean(promoted.drained())}});
  }

  bool force_ = false;
};

const Registration kDupGroup({"dup", "Duplicate databases to other clusters",
                              "varve dup list lakes"});
const Registration kDupAdd({"dup add", "Start copying a database to another cluster",
                            "varve dup add lakes west", make<DupAdd>});
const Registration kDupList({"dup list", "Show each duplication's status, lag and last error",
                             "varve dup list lakes --format json", make<DupList>});
const Registration kDupRole({"dup role", "Show whether a database is written here, or where else",
                             "varve dup role lakes", make<DupRole>});
const Registration kDupWait({"dup wait", "Wait until a follower has every transaction so far",
                             "varve dup wait lakes west --timeout 1m", make<DupWait>});
const Registration kDupPause({"dup pause", "Stop a duplication until it is started",
                              "varve dup pause lakes west", make<DupChanger<v1::DS_PAUSE>>});
const Registration kDupStart({"dup start", "Go on with a duplication that is paused or has halted",
                              "varve dup start lakes west", make<DupChanger<v1::DS_LOG>>});
const Registration kDupRemove({"dup remove", "Remove a duplication, leaving its follower as it is",
                               "varve dup remove lakes west", make<DupChanger<v1::DS_REMOVED>>});
const Registration kDupFailMode({"dup fail-mode", "Choose what happens if the log cannot be read",
                                 "varve dup fail-mode lakes west skip", make<DupFailMode>});
const Registration kDupPromote({"dup promote", "On a follower: take over the writing of a database",
                                "varve dup promote lakes", make<DupPromote>});

}  // namespace
}  // namespace varve::cli
