#include "cli/output/commits.h"

#include <array>

#include "edn/text.h"

namespace varve::cli {
namespace {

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

}  // namespace

service::Loader::Listener commit_printer(Format format) {
  const std::shared_ptr<Printer> printer =
      lines_printer(format, {"t", "instant", "datoms", "repeated", "tempids"});
  return [printer, format](std::span<const service::Commit> commits) -> Status {
    for (const service::Commit& commit : commits) {
      VARVE_TRY(printer->row(
          std::array{count_form(commit.t), instant_form(commit.instant), count_form(commit.datoms),
                     edn::Form::boolean(commit.repeated), tempids_cell(commit.tempids, format)}));
    }
    return printer->flush();
  };
}

}  // namespace varve::cli
