#include "log/page.h"

#include <algorithm>

#include "model/packing.h"
#include "model/schema.h"

namespace varve::log {
namespace {

constexpr std::size_t kTextBytesPerDatom = 64;
constexpr std::uint64_t kMaxTransactions = std::uint64_t{1} << 20;

}  // namespace

void copy_datoms(const Datoms& from, std::size_t begin, std::size_t end, Hidden hidden,
                 Datoms& to) {
  for (std::size_t row = begin; hidden == Hidden::kLeftOut && row < end; ++row) {
    if (!is_hidden(from.a[row])) continue;
    to.append(from, begin, row);
    begin = row + 1;
  }
  to.append(from, begin, end);
}

bool Page::holds(std::size_t datoms) const {
  return datoms_.size() >= datoms || datoms_.v.text_bytes() >= datoms * kTextBytesPerDatom;
}

void Page::append(const Transaction& transaction) {
  if (empty()) first_ = transaction.t;
  datoms_.append(transaction.datoms, 0, transaction.datoms.size());
  instants_.push_back(static_cast<std::uint64_t>(transaction.instant));
  next_entities_.push_back(transaction.next_entity);
  ends_.push_back(datoms_.size());
}

void Page::read(T t, Hidden hidden, Transaction& out) const {
  const std::size_t at = t - first_;
  out.t = t;
  out.instant = static_cast<Millis>(instants_[at]);
  out.next_entity = next_entities_[at];
  out.datoms.clear();
  copy_datoms(datoms_, at == 0 ? 0 : ends_[at - 1], ends_[at], hidden, out.datoms);
}

std::string Page::encode() const {
  std::string out;
  put_varint(out, first_);
  put_varint(out, ends_.size());
  for (const auto* column : {&instants_, &next_entities_, &ends_}) pack_integers(out, *column);
  pack_datoms(out, datoms_);
  return out;
}

std::optional<Page> Page::decode(std::string_view bytes) {
  ByteReader in(bytes);
  Page page;
  page.first_ = in.varint();
  const std::uint64_t size = in.varint();
  if (size == 0 || size > kMaxTransactions) return std::nullopt;
  for (auto* column : {&page.instants_, &page.next_entities_, &page.ends_}) {
    column->resize(size);
    unpack_integers(in, *column);
  }
  page.datoms_ = unpack_datoms(in);
  const bool sound = in.finished() && std::ranges::is_sorted(page.ends_) &&
                     page.ends_.back() == page.datoms_.size();
  return sound ? std::optional(std::move(page)) : std::nullopt;
}

std::size_t Page::memory() const {
  return datoms_.memory() + 3 * ends_.capacity() * sizeof(std::uint64_t);
}

}  // namespace varve::log
