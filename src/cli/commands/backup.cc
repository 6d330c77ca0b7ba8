#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "cli/client/client_command.h"
#include "cli/interrupt.h"
#include "cli/output/output.h"
#include "cli/stores.h"
#include "cli/text.h"
#include "cli/values.h"
#include "transfer/backup/target.h"

namespace varve::cli {
namespace {

using edn::Form;
using transfer::BackupEntry;
using transfer::BackupTarget;
using transfer::Manifest;

Parameter source_argument(std::string& target) {
  return argument("SOURCE", "The folder or s3://bucket/prefix that `varve backup` wrote to",
                  target);
}

Result<BackupTarget> open_source(const std::string& url) {
  return open_backup_target(url, BackupTarget::Access::kRead);
}

// Shows how much of a backup's `total` bytes are done, and stops the work at Ctrl-C.
transfer::OnFile progress(const std::uint64_t& total, ProgressBar& bar,
                          const Interrupt& interrupt) {
  return [&total, &bar, &interrupt, done = 0.0](const transfer::BackupFile& file) mutable {
    done += static_cast<double>(file.size);
    bar.show(done / static_cast<double>(total));
    return interrupt.check();
  };
}

class BackupCommand final : public ClientCommand {
  // With --all, the first argument is the target.
  Parameters own_parameters() override {
    return {
        {"DB", {}, "The database's name, unless --all is given", into(arguments_)},
        {"TARGET",
         {},
         "A folder or s3://bucket/prefix, which may hold earlier backups",
         into(arguments_)},
        flag("--all", "Every database", all_),
        flag("--quick", "Trust the files that the target has, if their sizes are right", quick_),
        flag("--no-sync", "In a cluster, take what the server has, though that may be old",
             stale_)};
  }

  [[nodiscard]] bool needs_sync() const override { return !stale_; }

  [[nodiscard]] Status validate() const override {
    if (arguments_.size() == (all_ ? 1 : 2)) return ClientCommand::validate();
    return fail(Code::kInvalid, "backup takes a database or --all, and a target", {},
                "write `varve backup DB TARGET` or `varve backup --all TARGET`");
  }

  Status execute(const Session& session) override {
    const Interrupt interrupt;
    if (session.format != Format::kTable) {
      printer_ = lines_printer(session.format, {"database", "backup", "basis_t", "files", "bytes",
                                                "copied_files", "copied_bytes", "replaced_files"});
    }
    if (!all_) return back_up(session, arguments_.front(), interrupt);
    VARVE_ASSIGN(const std::vector<std::string> names, session.service.list_databases());
    if (names.empty()) return fail(Code::kNotFound, "there are no databases to back up");
    VARVE_TRY(open_target());
    // One database's damage should not leave the others without a backup.
    std::uint64_t failures = 0;
    for (const std::string& name : names) {
      const Status done = back_up(session, name, interrupt);
      if (done) continue;
      VARVE_TRY(interrupt.check());
      complain(placed(done, name).error());
      ++failures;
    }
    if (failures == 0) return {};
    return fail(Code::kIo, "could not back up " + counted(failures, "database"));
  }

  Status open_target() {
    if (target_) return {};
    VARVE_ASSIGN(target_, open_backup_target(arguments_.back(), BackupTarget::Access::kWrite));
    return {};
  }

  Status back_up(const Session& session, const std::string& name, const Interrupt& interrupt) {
    VARVE_ASSIGN(const auto backup, session.service.open_backup(name, interrupt.cancellation()));
    VARVE_TRY(open_target());
    const std::uint64_t total = backup->manifest().bytes();
    std::optional<ProgressBar> bar(std::in_place);
    const auto check = quick_ ? BackupTarget::Check::kSizes : BackupTarget::Check::kContents;
    VARVE_ASSIGN(const auto report,
                 target_.value().add(*backup, progress(total, *bar, interrupt), check));
    bar.reset();
    return show(backup->manifest(), report);
  }

  Status show(const Manifest& manifest, const transfer::BackupReport& report) {
    const engine::Image& image = manifest.image;
    if (report.replaced_files > 0) {
      tell("replaced " + counted(report.replaced_files, "damaged file") + " in the target");
    }
    if (!printer_) {
      return print_outcome(
          Format::kTable,
          fmt::format("backed up {} through t {} as backup {}: copied {} of {} ({})",
                      manifest.database, image.position.t, report.entry.number, report.copied_files,
                      counted(image.files.size(), "file"), counted(report.copied_bytes, "byte")),
          {});
    }
    VARVE_TRY(printer_->row(
        std::array{Form::string(manifest.database), count_form(report.entry.number),
                   count_form(image.position.t), count_form(image.files.size()),
                   count_form(manifest.bytes()), count_form(report.copied_files),
                   count_form(report.copied_bytes), count_form(report.replaced_files)}));
    return printer_->flush();
  }

  std::vector<std::string> arguments_;
  bool all_ = false;
  bool quick_ = false;
  bool stale_ = false;
  std::optional<BackupTarget> target_;
  std::unique_ptr<Printer> printer_;
};

class RestoreCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {source_argument(url_),
            argument("DB", "The new database's name", choice_.database),
            as_of_option(as_of_),
            {"--from", "NAME", "The database that was backed up, if it had another name",
             into(choice_.from)},
            {"--backup", "NUMBER", "This backup instead of the newest; see `varve backups list`",
             into(choice_.number, parse_count)}};
  }

  Status prepare(engine::Options& options) override {
    options.create = true;
    VARVE_ASSIGN(source_, open_source(url_));
    VARVE_ASSIGN(entry_, source_.value().choose(choice_));
    return {};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const T basis, restore(session.service));
    return print_outcome(session.format,
                         fmt::format("restored {} through t {}, from backup {} of {}",
                                     choice_.database, basis, entry_.number, entry_.database),
                         {{"database", Form::string(choice_.database)},
                          {"basis_t", count_form(basis)},
                          {"from", Form::string(entry_.database)},
                          {"backup", count_form(entry_.number)}});
  }

  Result<T> restore(service::Service& service) {
    const Interrupt interrupt;
    ProgressBar bar;
    std::uint64_t total = 0;
    VARVE_ASSIGN(const auto backup, source_.value().read(entry_, progress(total, bar, interrupt)));
    total = backup->manifest().bytes();
    return service.restore_backup(choice_.database, *backup, as_of_, interrupt.cancellation());
  }

  std::string url_;
  transfer::BackupChoice choice_;
  std::optional<service::Moment> as_of_;
  std::optional<BackupTarget> source_;
  BackupEntry entry_;
};

// One for each backup that cannot be read.
using Troubles = std::vector<Code>;

// A command that reads backups, and no database.
class SourceCommand : public Command {
  Parameters parameters() final { return {source_argument(url_), format_option(format_)}; }

  Status run() final {
    VARVE_ASSIGN(const BackupTarget source, open_source(url_));
    VARVE_ASSIGN(const Troubles troubles, show(source, format_));
    if (troubles.empty()) return {};
    const std::uint64_t damaged =
        troubles.size() - std::ranges::count(troubles, Code::kUnsupported);
    if (damaged > 0)
      return fail(Code::kDamaged, "found " + counted(damaged, "damaged backup"), url_);
    return fail(Code::kUnsupported,
                "found " + counted(troubles.size(), "backup") + " in a newer format", url_,
                "use a newer Varve");
  }

  virtual Result<Troubles> show(const BackupTarget& source, Format format) = 0;

  std::string url_;
  Format format_ = Format::kTable;
};

class BackupsList final : public SourceCommand {
  Result<Troubles> show(const BackupTarget& source, Format format) override {
    VARVE_ASSIGN(const std::vector<BackupEntry> entries, source.list());
    const auto printer =
        records_printer(format, {"backup", "database", "taken", "basis_t", "basis_time", "id",
                                 "timeline", "files", "bytes"});
    Troubles troubles;
    for (const BackupEntry& entry : entries) {
      if (const auto backup = source.read(entry)) {
        VARVE_TRY(printer->row(cells(entry, (*backup)->manifest())));
      } else if (backup.error().code == Code::kUnavailable) {
        return std::unexpected(backup.error());
      } else {
        complain(backup.error());
        troubles.push_back(backup.error().code);
      }
    }
    VARVE_TRY(printer->finish());
    return troubles;
  }

  static std::vector<Form> cells(const BackupEntry& entry, const Manifest& manifest) {
    const auto hex = [](auto id) { return Form::string(fmt::format("{:016x}", raw(id))); };
    const engine::Image& image = manifest.image;
    return {
        count_form(entry.number),     Form::string(entry.database),   instant_form(manifest.taken),
        count_form(image.position.t), instant_form(image.instant),    hex(image.id),
        hex(image.position.timeline), count_form(image.files.size()), count_form(manifest.bytes())};
  }
};

class BackupsVerify final : public SourceCommand {
  Result<Troubles> show(const BackupTarget& source, Format format) override {
    VARVE_ASSIGN(const std::vector<transfer::BackupHealth> report, source.verify());
    const auto printer = records_printer(format, {"backup", "database", "ok"});
    std::set<std::string> told;
    Troubles troubles;
    for (const auto& [entry, problems] : report) {
      for (const Error& problem : problems) {
        if (told.insert(problem.place).second) complain(problem);
      }
      if (!problems.empty()) troubles.push_back(problems.front().code);
      VARVE_TRY(printer->row(std::array{count_form(entry.number), Form::string(entry.database),
                                        Form::boolean(problems.empty())}));
    }
    VARVE_TRY(printer->finish());
    return troubles;
  }
};

const Registration kBackup({"backup",
                            "Copy a database and its history to a folder or S3, while in use",
                            "varve backup lakes /mnt/backups", make<BackupCommand>});
const Registration kRestore({"restore", "Create a database from a backup, up to any t or time",
                             "varve restore /mnt/backups lakes --as-of 2026-03-01T09:30",
                             make<RestoreCommand>});
const Registration kBackupsGroup({"backups", "List and verify the backups in a folder or on S3",
                                  "varve backups list /mnt/backups"});
const Registration kBackupsList({"backups list", "List the backups in a folder or on S3",
                                 "varve backups list /mnt/backups", make<BackupsList>});
const Registration kBackupsVerify({"backups verify", "Verify every checksum of the backups",
                                   "varve backups verify /mnt/backups", make<BackupsVerify>});

}  // namespace
}  // namespace varve::cli
