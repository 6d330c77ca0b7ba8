#include "journal/record.h"

#include <fmt/core.h>
#include <isa-l/crc.h>

#include <cstring>
#include <span>

#include "base/bytes.h"
#include "base/random.h"

namespace varve::journal {
namespace {

constexpr std::uint8_t kFormatVersion = 1;
// A frame's length counts itself, the index and the body.
constexpr std::size_t kEmptyFrameLength = 12;

static_assert(kMaxRecordBytes + kRecordOverhead <= kMaxFrameBytes);

std::uint32_t checksum(std::string_view bytes) {
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

// Its own inverse.
void mask(std::span<char> bytes, std::uint64_t key) {
  std::uint64_t n = 0;
  const auto mask_word = [&](std::size_t size) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), size);
    word ^= split_mix(key, ++n);
    std::memcpy(bytes.data(), &word, size);
    bytes = bytes.subspan(size);
  };
  while (bytes.size() >= sizeof key) mask_word(sizeof key);
  if (!bytes.empty()) mask_word(bytes.size());
}

// Frames what `put_body` appends, without copying it.
void put_framed(std::string& out, std::uint8_t opcode, LogIndex index, std::size_t body_size,
                const auto& put_body) {
  const std::size_t start = out.size();
  put_byte(out, opcode);
  put_big_endian(out, static_cast<std::uint32_t>(kEmptyFrameLength + body_size));
  put_big_endian(out, std::to_underlying(index));
  put_body();
  put_big_endian(out, checksum(std::string_view(out).substr(start)));
}

std::unexpected<Error> unsupported(const Frame& frame, std::string_view what) {
  return fail(Code::kUnsupported,
              fmt::format("journal record {} has {}", std::to_underlying(frame.index), what), {},
              "open it with the version of Varve that wrote it, or a newer one");
}

}  // namespace

void put_frame(std::string& out, const Frame& frame) {
  put_framed(out, frame.opcode, frame.index, frame.body.size(), [&] { out.append(frame.body); });
}

std::optional<Frame> read_frame(std::string_view bytes, LogIndex least, LogIndex most) {
  ByteReader reader(bytes.substr(0, kMaxFrameBytes));
  Frame frame{.opcode = reader.byte()};
  const auto length = reader.big_endian<std::uint32_t>();
  frame.index = LogIndex{reader.big_endian<std::uint64_t>()};
  if (length < kEmptyFrameLength || frame.index < least || frame.index > most) return std::nullopt;
  frame.body = reader.bytes(length - kEmptyFrameLength);
  const auto stored = reader.big_endian<std::uint32_t>();
  if (!reader.ok() || stored != checksum(bytes.substr(0, frame.size() - sizeof stored))) {
    return std::nullopt;
  }
  return frame;
}

void Record::unmask(std::string& out) const {
  out.assign(masked);
  mask(out, head.key);
}

void put_record(std::string& out, const RecordHead& head, std::string_view payload) {
  if (head.kind == RecordKind::kStart) {
    put_frame(out, {.opcode = kStartOpcode, .index = head.index});
    return;
  }
  const std::size_t body_size = kRecordOverhead - kEmptyFrameBytes + payload.size();
  put_framed(out, kRecordOpcode, head.index, body_size, [&] {
    put_byte(out, kFormatVersion);
    put_byte(out, std::to_underlying(head.kind));
    put_big_endian(out, head.epoch);
    put_big_endian(out, std::to_underlying(head.committed));
    put_big_endian(out, head.key);
    out.append(payload);
    mask(std::span(out).last(payload.size()), head.key);
  });
}

Result<Record> read_record(const Frame& frame) {
  if (frame.opcode == kStartOpcode && frame.body.empty()) {
    return Record{.head = {.kind = RecordKind::kStart, .index = frame.index}};
  }
  if (frame.opcode != kRecordOpcode) {
    return unsupported(frame, fmt::format("the unknown opcode {}", frame.opcode));
  }
  ByteReader reader(frame.body);
  if (const std::uint8_t version = reader.byte(); version != kFormatVersion) {
    return unsupported(frame, fmt::format("format version {}, not {}", version, kFormatVersion));
  }
  const RecordHead head{.kind = RecordKind{reader.byte()},
                        .index = frame.index,
                        .epoch = reader.big_endian<std::uint64_t>(),
                        .committed = LogIndex{reader.big_endian<std::uint64_t>()},
                        .key = reader.big_endian<std::uint64_t>()};
  if (!reader.ok() || (head.kind != RecordKind::kData && head.kind != RecordKind::kSeal)) {
    return unsupported(frame, "an unknown form");
  }
  return Record{.head = head, .masked = reader.rest()};
}

}  // namespace varve::journal
