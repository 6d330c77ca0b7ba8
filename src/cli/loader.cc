#include "cli/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "edn/text.h"

namespace varve::cli {
namespace {

constexpr std::size_t kBatchWrites = 1024;
constexpr std::size_t kBatchBytes = kMiB;

edn::Form tempids_cell(const tx::Tempids& tempids, Format format) {
  std::vector<edn::Form> entries;
  for (const auto& [name, id] : tempids) {
    entries.push_back(edn::Form::string(name));
    entries.push_back(count_form(raw(id)));
  }
  edn::Form map = edn::Form::map(std::move(entries));
  if (format != Format::kTable) return map;
  return tempids.empty() ? edn::Form() : edn::Form::string(edn::excerpt(map));
}

std::unexpected<Error> with_fate_unknown(Error error, const std::string& key) {
  if (error.remedy.empty()) {
    error.remedy = key.empty() ? "more may have committed than was shown, so see `varve log`"
                               : "run this again, and the key will skip what has committed";
  }
  return std::unexpected(std::move(error));
}

bool is_doubt(const Result<service::Commit>& outcome) {
  return !outcome && outcome.error().code == Code::kInDoubt;
}

// Where a batch's transactions came from.
struct Provenance {
  std::uint64_t first = 0;  // counted from 1
  const std::string& origin;
  const std::vector<std::uint32_t>& lines;
};

// Names those that are in doubt. Each needs the one before it, so they stand together.
std::unexpected<Error> doubt_about(const Error& error,
                                   std::span<const Result<service::Commit>> outcomes,
                                   const Provenance& batch, const std::string& key) {
  const auto begin = std::ranges::find_if(outcomes, is_doubt);
  const std::size_t from = begin - outcomes.begin();
  const std::size_t to = std::find_if_not(begin, outcomes.end(), is_doubt) - outcomes.begin() - 1;
  const std::string which =
      from == to ? fmt::format("transaction {} is", batch.first + from)
                 : fmt::format("transactions {} to {} are", batch.first + from, batch.first + to);
  const std::string lines = batch.lines[from] == batch.lines[to]
                                ? fmt::format("line {}", batch.lines[from])
                                : fmt::format("lines {} to {}", batch.lines[from], batch.lines[to]);
  return fail(Code::kInDoubt,
              fmt::format("{} in doubt, and nothing later has committed: {}", which, error.cause),
              batch.origin + ", " + lines,
              key.empty()
                  ? "see `varve log` for what has committed; with --key, this is safe to run again"
                  : "run this again, and the key will skip what has committed");
}

}  // namespace

Loader::Loader(const Session& session, Target target)
    : session_(session),
      target_(std::move(target)),
      printer_(lines_printer(session.format, {"t", "instant", "datoms", "repeated", "tempids"})) {}

Status Loader::add(service::Source forms) {
  if (batch_.size() == kBatchWrites || batch_bytes_ + forms.bytes.size() > kBatchBytes) {
    VARVE_TRY(flush());
  }
  const std::uint64_t earlier = committed_ + batch_.size();
  batch_bytes_ += forms.bytes.size();
  service::Write write{.database = target_.database,
                       .forms = std::move(forms),
                       .key = target_.key,
                       .needs_previous = !batch_.empty()};
  if (target_.expected_basis) write.expected_basis = *target_.expected_basis + earlier;
  if (!write.key.empty() && earlier > 0) write.key += fmt::format("#{}", earlier + 1);
  batch_.push_back(std::move(write));
  return {};
}

Status Loader::flush() {
  if (batch_.empty()) return {};
  batch_bytes_ = 0;
  std::vector<std::uint32_t> lines;
  for (const service::Write& write : batch_) lines.push_back(write.forms.start.line);
  const std::string origin = batch_.front().forms.origin;
  const std::uint64_t first = committed_ + 1;
  auto outcomes = session_.service.transact(std::exchange(batch_, {}));
  if (!outcomes) return with_fate_unknown(std::move(outcomes).error(), target_.key);
  Status printed;
  Status refusal;
  for (const Result<service::Commit>& outcome : *outcomes) {
    if (!outcome) {
      refusal = std::unexpected(outcome.error());
      if (is_doubt(outcome)) {
        refusal = doubt_about(outcome.error(), *outcomes, {first, origin, lines}, target_.key);
      }
      break;
    }
    ++committed_;
    if (printed) printed = print(*outcome);
  }
  if (printed) printed = printer_->flush();
  return refusal ? printed : refusal;
}

Status Loader::finish() {
  VARVE_TRY(flush());
  return printer_->finish();
}

Status Loader::print(const service::Commit& commit) {
  return printer_->row(std::array{count_form(commit.t), instant_form(commit.instant),
                                  count_form(commit.datoms), edn::Form::boolean(commit.repeated),
                                  tempids_cell(commit.tempids, session_.format)});
}

}  // namespace varve::cli
