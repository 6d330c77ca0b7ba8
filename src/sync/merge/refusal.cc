#include "sync/merge/refusal.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "edn/json.h"
#include "edn/syntax.h"
#include "sync/upload_row.h"

namespace varve::sync::merging {
namespace {

constexpr std::array<std::string_view, 8> kReasonNames = {
    "rule", "unique", "type", "reference", "required", "key", "table", "limit"};

constexpr std::size_t kLongestName = 128;
constexpr std::size_t kLongestReason = 512;
constexpr std::size_t kMostWrittenBytes = kMiB;

std::string valid_start(std::string_view text, std::size_t most) {
  text = text.substr(0, std::min(most, text.find('\0')));
  return std::string(edn::utf8_start(text));
}

std::string json_text(std::string text) { return edn::to_json(edn::Form::string(std::move(text))); }

// The upload's inserts, updates and deletes as JSON, for as long as they fit.
class WritesPrinter {
 public:
  WritesPrinter(const v1::Upload& upload, const Layout& layout, std::size_t most)
      : upload_(upload), layout_(layout), most_(most) {}

  std::string print() &&;

 private:
  void print_op(const v1::Upload::Op& op);
  void print_row(const v1::Upload::Row& row, const v1::Upload::Table& table);
  void print_value(std::optional<std::string_view> value, bool is_bytes);

  const v1::Upload& upload_;
  const Layout& layout_;
  std::size_t most_;
  std::string out_ = "[";
};

std::string WritesPrinter::print() && {
  std::size_t omitted = 0;
  for (const v1::Upload::Op& op : upload_.ops()) {
    if (op.kind() == v1::Upload::Op::COMPENSATION) continue;
    const std::size_t start = out_.size();
    if (omitted == 0) print_op(op);
    if (omitted == 0 && out_.size() <= most_) continue;
    out_.resize(start);
    ++omitted;
  }
  if (omitted > 0) out_ += fmt::format(R"({{"omitted":{}}},)", omitted);
  if (out_.ends_with(',')) out_.pop_back();
  return std::move(out_) + "]";
}

void WritesPrinter::print_op(const v1::Upload::Op& op) {
  const std::string_view kind = op.kind() == v1::Upload::Op::INSERT   ? "insert"
                                : op.kind() == v1::Upload::Op::UPDATE ? "update"
                                : op.kind() == v1::Upload::Op::DELETE ? "delete"
                                                                      : "unknown";
  out_ += fmt::format(R"({{"op":"{}")", kind);
  if (std::cmp_less(op.table(), upload_.tables_size())) {
    const v1::Upload::Table& table = upload_.tables(static_cast<int>(op.table()));
    out_ += R"(,"table":)" + json_text(valid_start(table.name(), kLongestName)) + R"(,"row":)";
    print_row(op.row(), table);
    if (op.kind() == v1::Upload::Op::UPDATE && op.has_old_row()) {
      out_ += R"(,"old":)";
      print_row(op.old_row(), table);
    }
  }
  out_ += "},";
}

void WritesPrinter::print_row(const v1::Upload::Row& row, const v1::Upload::Table& table) {
  if (!is_whole(row, table)) {
    out_ += "null";
    return;
  }
  const std::optional<std::size_t> found = layout_.find_table(table.name());
  const auto is_bytes = [&](std::string_view name) {
    const auto column = found ? layout_.tables[*found].find_column(name) : std::nullopt;
    return column && layout_.tables[*found].columns[*column].type == "bytea";
  };
  out_ += '{';
  for (int i = 0; i < table.columns_size() && out_.size() <= most_; ++i) {
    if (i > 0) out_ += ',';
    out_ += json_text(valid_start(table.columns(i), kLongestName)) + ':';
    print_value(value_at(row, static_cast<std::size_t>(i)), is_bytes(table.columns(i)));
  }
  out_ += '}';
}

void WritesPrinter::print_value(std::optional<std::string_view> value, bool is_bytes) {
  if (!value) {
    out_ += "null";
  } else if (value->size() > most_ / 4) {
    out_ += fmt::format(R"({{"omitted_bytes":{}}})", value->size());
  } else if (is_bytes || !edn::is_utf8(*value)) {
    out_ += json_text("\\x" + absl::BytesToHexString({value->data(), value->size()}));
  } else {
    out_ += json_text(std::string(*value));
  }
}

}  // namespace

stored::Refusal describe_refusal(const Fault& fault, const v1::Upload& upload, const Layout& layout,
                                 Millis arrived, const Limits& limits) {
  stored::Refusal refusal;
  refusal.set_arrived(arrived);
  refusal.set_code(std::string(kReasonNames[raw(fault.code)]));
  refusal.set_table(valid_start(fault.table, kLongestName));
  refusal.set_reason(valid_start(fault.reason, kLongestReason));
  const std::size_t most =
      std::min({kMostWrittenBytes, limits.max_value_bytes, limits.max_transaction_bytes / 2});
  refusal.set_writes(WritesPrinter(upload, layout, most).print());
  return refusal;
}

}  // namespace varve::sync::merging
