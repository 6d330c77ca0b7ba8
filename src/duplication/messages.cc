#include "duplication/messages.h"

#include "edn/syntax.h"
#include "journal/journal.h"
#include "model/schema.h"

namespace varve::duplication {
namespace {

constexpr std::size_t kFrameBytes = 256 * kKiB;
// More than the largest blob, which is a full one and then a block with the largest transaction.
constexpr std::size_t kMaxShipmentBytes = 64 * kMiB + journal::kMaxRecordBytes;

std::uint64_t checksum_of(std::string_view piece) { return hash_value({ValueType::kBytes, piece}); }

}  // namespace

v1::ShipPosition to_wire(Position position) {
  v1::ShipPosition out;
  out.set_timeline(raw(position.timeline));
  out.set_t(position.t);
  return out;
}

Position from_wire(const v1::ShipPosition& position) {
  return {TimelineId{position.timeline()}, position.t()};
}

v1::Shipment::Offer to_wire(const engine::Image& image) {
  v1::Shipment::Offer offer;
  *offer.mutable_position() = to_wire(image.position);
  offer.set_root(image.root);
  for (const engine::Image::File& file : image.files) {
    v1::Shipment::Offer::File& listed = *offer.add_files();
    listed.set_name(file.name);
    listed.set_size(file.size);
  }
  offer.set_index_interval(image.policy.interval);
  offer.set_index_backoff(image.policy.backoff);
  offer.set_tail_threshold(image.policy.tail_threshold);
  offer.set_tail_deadline(image.policy.tail_deadline);
  return offer;
}

engine::Image from_wire(const v1::Shipment::Offer& offer) {
  engine::Image image = {.position = from_wire(offer.position()),
                         .policy = {offer.index_interval(), offer.index_backoff(),
                                    offer.tail_threshold(), offer.tail_deadline()},
                         .root = offer.root()};
  for (const auto& file : offer.files()) image.files.push_back({file.name(), file.size()});
  return image;
}

v1::ShipReceipt refusal_of(const Error& error) {
  v1::ShipReceipt receipt;
  v1::ShipReceipt::Refusal& refusal = *receipt.mutable_refusal();
  refusal.set_code(raw(error.code));
  refusal.set_cause(wire_text(Error{error.code, error.cause, error.place}.message()));
  refusal.set_remedy(wire_text(error.remedy));
  return receipt;
}

Error from_wire(const v1::ShipReceipt::Refusal& refusal) {
  const bool known =
      refusal.code() >= raw(Code::kInvalid) && refusal.code() <= raw(Code::kForbidden);
  return {known ? static_cast<Code>(refusal.code()) : Code::kUnsupported,
          refusal.cause(),
          {},
          refusal.remedy()};
}

std::string wire_text(const std::string& text) {
  return text.substr(0, edn::valid_utf8_prefix(text));
}

Position position_after(std::optional<Position> before, const Transaction& transaction) {
  Position after = {before.value_or(Position()).timeline, transaction.t};
  const Datoms& datoms = transaction.datoms;
  for (std::size_t row = 0; row < datoms.size(); ++row) {
    if (datoms.a[row] == builtin::kTimeline)
      after.timeline = static_cast<TimelineId>(datoms.v[row].word());
  }
  return after;
}

std::vector<std::string> to_frames(const v1::Shipment& shipment) {
  const std::string whole = shipment.SerializeAsString();
  std::vector<std::string> frames;
  v1::ShipFrame frame;
  std::size_t at = 0;
  do {
    frame.set_piece(whole.substr(at, kFrameBytes));
    frame.set_checksum(checksum_of(frame.piece()));
    at += frame.piece().size();
    frame.set_more(at < whole.size());
    frames.push_back(frame.SerializeAsString());
  } while (frame.more());
  return frames;
}

Result<std::optional<v1::Shipment>> Reassembler::add(const std::string& frame) {
  v1::ShipFrame parsed;
  if (!parsed.ParseFromString(frame) || parsed.checksum() != checksum_of(parsed.piece())) {
    return fail(Code::kInvalid, "a frame of the stream arrived damaged");
  }
  if (pieces_.size() + parsed.piece().size() > kMaxShipmentBytes) {
    return fail(Code::kLimit, "a shipment is larger than any transaction or file can be");
  }
  pieces_ += parsed.piece();
  if (parsed.more()) return std::nullopt;
  v1::Shipment shipment;
  if (!shipment.ParseFromString(std::exchange(pieces_, {}))) {
    return fail(Code::kInvalid, "a shipment is malformed");
  }
  return shipment;
}

}  // namespace varve::duplication
