#include "service/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/limits.h"

namespace varve::service {
namespace {

constexpr std::size_t kLoaderBatchWrites = 1024;
constexpr std::size_t kLoaderBatchBytes = kMiB;

std::unexpected<Error> with_fate_unknown(Error error, const std::string& key) {
  if (error.remedy.empty()) {
    error.remedy = key.empty() ? "more may have committed than was shown, so see `varve log`"
                               : "run this again, and the key will skip what has committed";
  }
  return std::unexpected(std::move(error));
}

bool is_doubt(const Result<Commit>& outcome) {
  return !outcome && outcome.error().code == Code::kInDoubt;
}

// Where a batch's transactions came from.
struct Provenance {
  std::uint64_t first = 0;  // counted from 1
  const std::string& origin;
  const std::vector<std::uint32_t>& lines;
};

// Names those that are in doubt. Each needs the one before it, so they stand together.
std::unexpected<Error> doubt_about(const Error& error, std::span<const Result<Commit>> outcomes,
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

Loader::Loader(Service& service, Target target, Listener listener)
    : service_(service), target_(std::move(target)), listener_(std::move(listener)) {}

Status Loader::add(Source forms) {
  if (batch_.size() == kLoaderBatchWrites ||
      batch_bytes_ + forms.bytes.size() > kLoaderBatchBytes) {
    VARVE_TRY(flush());
  }
  const std::uint64_t earlier = committed_ + batch_.size();
  batch_bytes_ += forms.bytes.size();
  Write write{.database = target_.database,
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
  for (const Write& write : batch_) lines.push_back(write.forms.start.line);
  const std::string origin = batch_.front().forms.origin;
  const std::uint64_t first = committed_ + 1;
  auto outcomes = service_.transact(std::exchange(batch_, {}));
  if (!outcomes) return with_fate_unknown(std::move(outcomes).error(), target_.key);
  std::vector<Commit> commits;
  Status refusal;
  for (Result<Commit>& outcome : *outcomes) {
    if (!outcome) {
      refusal = is_doubt(outcome)
                    ? doubt_about(outcome.error(), *outcomes, {first, origin, lines}, target_.key)
                    : std::unexpected(outcome.error());
      break;
    }
    commits.push_back(*std::move(outcome));
  }
  committed_ += commits.size();
  const Status told = listener_(commits);
  return refusal ? told : refusal;
}

}  // namespace varve::service
