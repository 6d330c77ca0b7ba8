#include "transfer/backup/manifest.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "engine/catalog.h"

namespace varve::transfer {
namespace {

constexpr std::uint8_t kVersion = 1;
constexpr std::uint64_t kMaxFileBytes = 2 * kGiB;

// A stem and a kind, such as "00ff-01.log".
bool is_file_name(std::string_view name) {
  const std::size_t dot = name.find('.');
  return dot != std::string_view::npos && engine::check_database_name(name.substr(0, dot)) &&
         engine::check_database_name(name.substr(dot + 1)) && !name.ends_with(kManifestSuffix);
}

}  // namespace

std::uint64_t Manifest::bytes() const {
  std::uint64_t total = 0;
  for (const BackupFile& file : image.files) total += file.size;
  return total;
}

std::string encode_manifest(const Manifest& manifest) {
  const engine::Image& image = manifest.image;
  std::string out;
  put_byte(out, kVersion);
  put_sized(out, manifest.database);
  put_signed(out, manifest.taken);
  put_big_endian(out, raw(image.id));
  put_big_endian(out, raw(image.position.timeline));
  put_varint(out, image.position.t);
  put_signed(out, image.instant);
  put_signed(out, image.policy.interval);
  put_varint(out, image.policy.backoff);
  put_varint(out, image.policy.tail_threshold);
  put_signed(out, image.policy.tail_deadline);
  put_sized(out, image.root);
  put_varint(out, image.files.size());
  for (const BackupFile& file : image.files) {
    put_sized(out, file.name);
    put_varint(out, file.size);
  }
  return out;
}

Result<Manifest> decode_manifest(std::string_view bytes) {
  ByteReader in(bytes);
  if (const std::uint8_t version = in.byte(); in.ok() && version != kVersion) {
    return fail(Code::kUnsupported, fmt::format("backup format {} is unknown", version), {},
                "use the newer Varve that wrote it");
  }
  Manifest manifest = {std::string(in.sized()), in.signed_varint()};
  engine::Image& image = manifest.image;
  image.id = DatabaseId{in.big_endian<std::uint64_t>()};
  image.position = {TimelineId{in.big_endian<std::uint64_t>()}, in.varint()};
  image.instant = in.signed_varint();
  image.policy = {in.signed_varint(), static_cast<std::uint32_t>(in.varint()), in.varint(),
                  in.signed_varint()};
  image.root = in.sized();
  for (std::size_t left = in.count(); left > 0 && in.ok(); --left) {
    BackupFile file = {std::string(in.sized()), in.varint()};
    if (!is_file_name(file.name) || file.size > kMaxFileBytes) in.reject();
    image.files.push_back(std::move(file));
  }
  if (in.finished() && engine::check_database_name(manifest.database)) return manifest;
  return fail(Code::kDamaged, "the backup's manifest is malformed");
}

}  // namespace varve::transfer
