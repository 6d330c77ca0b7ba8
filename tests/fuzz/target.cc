#include "fuzz/target.h"

#include <filesystem>
#include <set>

#include "base/file_system.h"
#include "edn/text.h"
#include "support/expect.h"
#include "support/script.h"

namespace varve::fuzz {
namespace {

constexpr std::string_view kSeparator = "\n~~\n";

struct BlockCollector {
  std::string_view command;
  Inputs* found;

  [[nodiscard]] std::optional<std::string> play(const test::ScriptBlock& block) const {
    if (block.command == command) found->push_back(block.forms);
    return std::nullopt;
  }
};

const edn::Form& some_part(std::span<const edn::Form> forms, Random& random) {
  const edn::Form& form = forms[random.next() % forms.size()];
  if (form.items().empty() || random.next() % 4 == 0) return form;
  return some_part(form.items(), random);
}

edn::Form with_items(const edn::Form& like, std::vector<edn::Form> items) {
  if (like.is(edn::Kind::kList)) return edn::Form::list(std::move(items));
  if (like.is(edn::Kind::kSet)) return edn::Form::set(std::move(items));
  if (like.is(edn::Kind::kMap)) return edn::Form::map(std::move(items));
  return edn::Form::vector(std::move(items));
}

void swap_item(std::vector<edn::Form>& items, bool keep_size, const edn::Form& part,
               Random& random) {
  const auto at = items.begin() + static_cast<std::ptrdiff_t>(random.next() % items.size());
  const std::uint64_t choice = random.next() % 12;
  if (choice > 3 && !at->items().empty() && !at->is(edn::Kind::kTagged)) {
    std::vector<edn::Form> inner(at->items().begin(), at->items().end());
    swap_item(inner, at->is(edn::Kind::kMap), part, random);
    *at = with_items(*at, std::move(inner));
  } else if (choice == 0 && !keep_size) {
    items.erase(at);
  } else if (choice < 3 && !keep_size) {
    items.insert(at + 1, part);
  } else {
    *at = part;
  }
}

}  // namespace

std::span<const Target> targets() {
  static const std::vector<Target> kAll = {kEdn,    kComposite, kQuery,    kTransaction, kRequest,
                                           kWhere,  kCsv,       kJson,     kSegment,     kBlob,
                                           kHadoop, kThrift,    kSatellite};
  return kAll;
}

std::string swap_form(std::string_view text, std::string_view donor, Random& random) {
  Result<std::vector<edn::Form>> forms = edn::read_all(text);
  Result<std::vector<edn::Form>> given = edn::read_all(donor);
  if (!forms || forms->empty() || !given || given->empty()) return {};
  swap_item(*forms, false, some_part(*given, random), random);
  std::string out;
  for (const edn::Form& form : *forms) out += edn::print(form) + " ";
  return out;
}

std::string file_bytes(const std::string& path) {
  return test::must(read_file(posix_file_system(), path));
}

Inputs scripted(const std::string& folder, std::string_view command) {
  Inputs found;
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(folder), {});
  for (const auto& file : files) {
    test::play_script(file_bytes(file), BlockCollector{command, &found});
  }
  return found;
}

std::string join_messages(const Inputs& messages) {
  std::string input;
  for (const std::string& message : messages) input.append(message).append(kSeparator);
  return input;
}

std::vector<std::string_view> split_messages(std::string_view input) {
  std::vector<std::string_view> messages;
  while (!input.empty()) {
    messages.push_back(input.substr(0, input.find(kSeparator)));
    input.remove_prefix(std::min(input.size(), messages.back().size() + kSeparator.size()));
  }
  return messages;
}

}  // namespace varve::fuzz
