#include "net/grpc/corium_codec.h"

#include <algorithm>
#include <bit>

#include "base/bytes.h"
#include "edn/text.h"
#include "model/convert.h"
#include "wire/corium.pb.h"

namespace varve::net {
namespace {

enum class Tag : std::uint8_t {
  kBoolean = 0x10,
  kLong = 0x20,
  kDouble = 0x30,
  kInstant = 0x40,
  kUuid = 0x50,
  kKeyword = 0x61,
  kString = 0x71,
  kBytes = 0x81,
  kRef = 0x90,
  kVector = 0xa1,
};

std::string& put_tag(std::string& out, Tag tag) {
  put_byte(out, raw(tag));
  return out;
}

bool corium_has(ValueType type) { return type >= ValueType::kBoolean && type <= ValueType::kRef; }

// Corium numbers its types in our order, from zero.
std::uint8_t type_byte(ValueType type) {
  return raw(corium_has(type) ? type : ValueType::kString) - raw(ValueType::kBoolean);
}

// A peer learns new attributes from datoms, and must learn the type that the schema table gives.
ValueView value_for_peers(const Datom& datom) {
  constexpr std::string_view kPrefix = "db.type/";
  if (datom.a != builtin::kValueType || !datom.v.text().starts_with(kPrefix)) return datom.v;
  const auto type = type_named(datom.v.text().substr(kPrefix.size()));
  return type && !corium_has(*type) ? ValueView::keyword("db.type/string") : datom.v;
}

// A bigint's or bigdec's digits, or a tuple's EDN.
std::string as_text(ValueView value) {
  const edn::Form form = to_form(value);
  return form.is(edn::Kind::kTagged) ? form.inner().text() : edn::print(form);
}

}  // namespace

void ListEncoder::add(const edn::Form& form) {
  items_.form(form);
  ++count_;
}

void ListEncoder::add(const Datom& datom) {
  std::string& out = items_.bytes();
  put_varint(out, raw(datom.e));
  put_varint(out, raw(datom.a));
  put_varint(out, raw(tx_entity(datom.t)));
  put_byte(out, datom.added ? 1 : 0);
  add_value(value_for_peers(datom));
  ++count_;
}

void ListEncoder::add_value(ValueView value) {
  constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
  std::string& out = items_.bytes();
  switch (value.type()) {
    case ValueType::kBoolean:
      return put_byte(put_tag(out, Tag::kBoolean), value.word() != 0 ? 1 : 0);
    case ValueType::kLong:
      return put_signed(put_tag(out, Tag::kLong), value.word());
    case ValueType::kDouble:  // our word sorts as a signed number, and Corium's as an unsigned one
      return put_big_endian(put_tag(out, Tag::kDouble),
                            static_cast<std::uint64_t>(value.word()) ^ kSignBit);
    case ValueType::kInstant:
      return put_signed(put_tag(out, Tag::kInstant), value.word());
    case ValueType::kUuid:
      put_tag(out, Tag::kUuid).append(value.text());
      return;
    case ValueType::kKeyword:
      put_tag(out, Tag::kKeyword);
      return items_.text(value.text());
    case ValueType::kString:
      put_tag(out, Tag::kString);
      return items_.text(value.text());
    case ValueType::kBytes:
      return put_sized(put_tag(out, Tag::kBytes), value.text());
    case ValueType::kRef:
      return put_varint(put_tag(out, Tag::kRef), raw(value.as_ref()));
    default:
      put_tag(out, Tag::kString);
      return items_.text(as_text(value));
  }
}

std::string ListEncoder::take_vector() { return take({static_cast<char>(Tag::kVector)}); }

std::string ListEncoder::take_datom_list() { return take({}); }

std::string ListEncoder::take(std::string header) {
  put_varint(header, count_);
  header += items_.bytes();
  *this = {};
  return header;
}

std::string datom_list(const Datoms& datoms) {
  ListEncoder list;
  for (std::size_t row = 0; row < datoms.size(); ++row) list.add(datoms[row]);
  return list.take_datom_list();
}

// Format 1, which every peer reads.
std::string schema_table(const Schema& schema) {
  edn::Encoder table;
  std::string& out = table.bytes();
  put_varint(out, schema.attributes().size());
  for (const Attribute& attribute : schema.attributes()) {
    put_varint(out, raw(attribute.id));
    put_byte(out, type_byte(attribute.type));
    put_byte(out, attribute.many ? 1 : 0);
    put_byte(out, raw(attribute.unique));
    put_byte(out, (attribute.component ? 1 : 0) | (attribute.indexed() ? 2 : 0) |
                      (attribute.no_history ? 4 : 0));
  }
  put_varint(out, schema.idents().size());
  for (const auto& [entity, ident] : schema.idents()) {
    put_tag(out, Tag::kKeyword);
    table.text(ident);
    put_varint(out, raw(entity));
  }
  return std::move(out);
}

std::string tempid_map(const tx::Tempids& tempids) {
  std::vector<edn::Form> entries;
  entries.reserve(2 * tempids.size());
  for (const auto& [name, entity] : tempids) {
    entries.push_back(edn::Form::string(name));
    entries.push_back(edn::Form::integer(static_cast<std::int64_t>(entity)));
  }
  return edn::encode(edn::Form::map(std::move(entries)));
}

void to_wire(const Transaction& transaction, corium::v1::TxReport& report) {
  report.set_t(transaction.t);
  report.set_tx_instant(transaction.instant);
  report.set_datoms(datom_list(transaction.datoms));
}

service::View from_wire(const corium::v1::DbViewSpec& spec) {
  service::View view{.database = spec.db(), .history = spec.history()};
  if (spec.has_as_of()) view.as_of = {saturate(spec.as_of())};
  if (spec.has_since()) view.since = {saturate(spec.since())};
  if (spec.has_as_of_instant()) view.as_of = {spec.as_of_instant(), true};
  if (spec.has_since_instant()) view.since = {spec.since_instant(), true};
  return view;
}

service::Source composite_source(std::string bytes, std::string origin) {
  return {.bytes = std::move(bytes), .composite = true, .origin = std::move(origin)};
}

service::Source composite_vector(std::string bytes, std::string origin) {
  if (bytes.empty()) bytes = ListEncoder().take_vector();
  return composite_source(std::move(bytes), std::move(origin));
}

std::int64_t saturate(std::uint64_t n) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(n, INT64_MAX));
}

}  // namespace varve::net
