#include "log/record.h"

#include "base/byte_writer.h"

namespace varve::log {
namespace {

// A datom's attribute, type and `added` share one varint.
constexpr int kAttributeShift = 5;
constexpr std::uint64_t kTypeMask = 0xf;

}  // namespace

void put_transaction(std::string& out, const Transaction& transaction) {
  const Datoms& datoms = transaction.datoms;
  put_varint(out, transaction.t);
  put_signed(out, transaction.instant);
  put_varint(out, transaction.next_entity);
  put_varint(out, datoms.size());
  std::size_t room = 3 * ByteWriter::kLongestVarint * datoms.size();
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    const ValueView v = datoms.v[row];
    room += v.text_size();
  }
  ByteWriter::append(out, room, [&datoms](ByteWriter& writer) {
    std::uint64_t previous = 0;
    for (std::size_t row = 0; row < datoms.size(); ++row) {
      const Datom datom = datoms[row];
      writer.signed_varint(static_cast<std::int64_t>(raw(datom.e) - previous));
      previous = raw(datom.e);
      writer.varint(std::uint64_t{raw(datom.a)} << kAttributeShift |
                    std::uint64_t{raw(datom.v.type())} << 1 | (datom.added ? 1 : 0));
      is_text(datom.v.type()) ? writer.sized(datom.v.text()) : writer.signed_varint(datom.v.word());
    }
  });
}

Transaction read_transaction(ByteReader& in) {
  Transaction transaction = {in.varint(), in.signed_varint(), in.varint()};
  const std::size_t size = in.count();
  transaction.datoms.reserve(size);
  std::uint64_t e = 0;
  for (std::size_t row = 0; row < size; ++row) {
    e += static_cast<std::uint64_t>(in.signed_varint());
    const std::uint64_t head = in.varint();
    const auto type = static_cast<ValueType>(head >> 1 & kTypeMask);
    if (type == ValueType::kNil || type >= ValueType::kTop) in.reject();
    if (!in.ok()) break;
    const ValueView v =
        is_text(type) ? ValueView(type, in.sized()) : ValueView(type, in.signed_varint());
    transaction.datoms.push_back({EntityId{e}, static_cast<AttrId>(head >> kAttributeShift), v,
                                  transaction.t, (head & 1) != 0});
  }
  return transaction;
}

}  // namespace varve::log
