#include "sync/hidden.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>

#include "base/bytes.h"

namespace varve::sync {
namespace {

constexpr std::uint8_t kHiddenFormat = 1;

std::string prefix_of(const Slot& slot) {
  std::string prefix;
  put_byte(prefix, kHiddenFormat);
  put_sized(prefix, slot.name);
  return prefix;
}

// Equal messages give equal bytes, whatever the order of their maps.
std::string hidden_bytes(const Slot& slot, const Message& message) {
  std::string bytes = prefix_of(slot);
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream out(&stream);
    out.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&out);
  }
  return bytes;
}

struct Held {
  Value value;
  T t = 0;
};

Result<std::optional<Held>> find_held(const Db& db, const Slot& slot) {
  const std::string least = prefix_of(slot);
  const std::string greatest = least + "\xff";  // no field of ours has a tag that begins so
  index::Range range = index::Range::values(slot.e, slot.a);
  range.from.v = {ValueType::kBytes, least};
  range.to.v = {ValueType::kBytes, greatest};
  index::Cursor cursor = db.scan(range);
  VARVE_ASSIGN(const index::Slice slice, cursor.next());
  if (slice.empty()) return std::nullopt;
  const Datom datom = (*slice.rows)[slice.begin];
  return Held{Value(datom.v), datom.t};
}

}  // namespace

std::string_view hidden_name(ValueView value) {
  ByteReader in(value.type() == ValueType::kBytes ? value.text() : "");
  in.byte();
  return in.sized();
}

Status parse_hidden(ValueView value, Message& message) {
  ByteReader in(value.type() == ValueType::kBytes ? value.text() : "");
  if (const std::uint8_t format = in.byte(); format > kHiddenFormat) {
    return fail(Code::kUnsupported, fmt::format("the state of sync has format {}", format), {},
                "use a newer Varve");
  }
  in.sized();
  if (in.ok() && message.ParseFromArray(in.rest().data(), static_cast<int>(in.rest().size()))) {
    return {};
  }
  return fail(Code::kDamaged, "the state of sync has a malformed " + message.GetTypeName());
}

Result<std::optional<T>> read_hidden(const Db& db, const Slot& slot, Message& message) {
  VARVE_ASSIGN(const std::optional<Held> held, find_held(db, slot));
  if (held) {
    VARVE_TRY(parse_hidden(held->value, message));
    return held->t;
  }
  // A value of a newer format has another prefix, and must not pass for none.
  const std::string newer(1, static_cast<char>(kHiddenFormat + 1));
  index::Range range = index::Range::values(slot.e, slot.a);
  range.from.v = {ValueType::kBytes, newer};
  const auto refuse = [&](const Datom& datom) { return parse_hidden(datom.v, message); };
  VARVE_TRY(scan_hidden(db, range, refuse));
  return std::nullopt;
}

Result<bool> ever_held(const Db& db, const Slot& slot) {
  VARVE_ASSIGN(const std::optional<Held> held, find_held(db.history(), slot));
  return held.has_value();
}

Status scan_hidden(const Db& db, const index::Range& range,
                   const std::function<Status(const Datom&)>& visit) {
  index::Cursor cursor = db.scan(range);
  while (true) {
    VARVE_ASSIGN(const index::Slice slice, cursor.next());
    if (slice.empty()) return {};
    for (std::size_t row = slice.begin; row < slice.end; ++row)
      VARVE_TRY(visit((*slice.rows)[row]));
  }
}

Status write_hidden(const Db& db, const Slot& slot, const Message* message,
                    Transaction& transaction) {
  VARVE_ASSIGN(const std::optional<Held> held, find_held(db, slot));
  const std::string bytes = message != nullptr ? hidden_bytes(slot, *message) : "";
  if (held && held->value.view().text() == bytes) return {};
  if (held) transaction.datoms.push_back({slot.e, slot.a, held->value, transaction.t, false});
  if (message != nullptr) {
    transaction.datoms.push_back({slot.e, slot.a, {ValueType::kBytes, bytes}, transaction.t});
  }
  return {};
}

}  // namespace varve::sync
