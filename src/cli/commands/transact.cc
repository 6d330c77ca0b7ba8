#include <fmt/core.h>

#include "cli/client/client_command.h"
#include "cli/input/input.h"
#include "cli/interrupt.h"
#include "cli/output/commits.h"
#include "cli/output/output.h"
#include "cli/text.h"
#include "cli/values.h"
#include "edn/splitter.h"
#include "service/loader.h"

namespace varve::cli {
namespace {

std::unexpected<Error> form_too_large(const edn::Splitter::Piece& piece, const std::string& label,
                                      const Limits& limits) {
  return fail(Code::kLimit,
              fmt::format("the transaction takes more than {} bytes", limits.max_transaction_bytes),
              label + ", " + edn::place_of(piece.start),
              "split it, or raise --max-transaction-bytes, here and on any server");
}

// Commits what each read completes, so that a slow pipe's transactions never wait for later ones.
Status load_file(const std::string& path, const Limits& limits, service::Loader& loader) {
  const Interrupt interrupt;
  const std::string label = file_label(path);
  ProgressBar bar;
  edn::Splitter splitter;
  const auto add = [&](std::optional<edn::Splitter::Piece> piece) -> Status {
    VARVE_TRY(interrupt.check());
    if (!piece) return {};
    if (piece->text.size() <= limits.max_transaction_bytes) {
      return loader.add({std::move(piece->text), false, label, piece->start});
    }
    VARVE_TRY(loader.flush());
    return form_too_large(*piece, label, limits);
  };
  const auto take = [&](const Chunk& chunk) -> Status {
    if (chunk.progress) bar.show(*chunk.progress);
    splitter.feed(chunk.text);
    while (auto piece = splitter.next()) VARVE_TRY(add(std::move(piece)));
    if (splitter.pending_bytes() > limits.max_transaction_bytes) VARVE_TRY(add(splitter.finish()));
    return loader.flush();
  };
  VARVE_TRY(stream_text(path, take, interrupt.cancellation()));
  VARVE_TRY(add(splitter.finish()));
  return loader.flush();
}

class TransactCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {
        database_argument(target_.database),
        argument("FILE", "EDN; each top-level vector is a transaction. - is standard input", file_),
        {"--key", "KEY", "Sent again with the same key, each transaction commits once",
         into(target_.key)},
        {"--expect-basis", "T", "Refuse if any other transaction has committed after T",
         into(target_.expected_basis, parse_count)}};
  }

  Status execute(const Session& session) override {
    service::Loader loader(session.service, target_, commit_printer(session.format));
    const Status status = load_file(file_, session.limits, loader);
    if (status && loader.committed() == 0) {
      tell(file_label(file_) + " holds no transactions");
      return {};
    }
    if (!status && loader.committed() > 0) {
      tell("stopped after " + counted(loader.committed(), "committed transaction"));
    }
    return status;
  }

  service::Loader::Target target_;
  std::string file_;
};

const Registration kTransactCommand(
    {"transact", "Commit a file's transactions in order, stopping at the first that is refused",
     R"(echo '[{:lake/name "Tarn" :lake/depth 12.5}]' | varve transact lakes -)",
     make<TransactCommand>});

}  // namespace
}  // namespace varve::cli
