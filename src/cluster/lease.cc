#include "cluster/lease.h"

#include "base/bytes.h"

namespace varve::cluster {
namespace {

// Later versions may add fields at the end without changing it.
constexpr std::uint8_t kLeaseVersion = 1;

}  // namespace

std::string Lease::encode() const {
  std::string bytes;
  put_byte(bytes, kLeaseVersion);
  put_sized(bytes, endpoint);
  put_signed(bytes, duration);
  put_signed(bytes, renewed_at);
  put_byte(bytes, successor ? 1 : 0);
  if (successor) put_sized(bytes, *successor);
  return bytes;
}

std::optional<Lease> Lease::decode(std::string_view bytes) {
  ByteReader in(bytes);
  if (in.byte() != kLeaseVersion) return std::nullopt;
  Lease lease = {std::string(in.sized()), in.signed_varint(), in.signed_varint()};
  if (in.byte() != 0) lease.successor = in.sized();
  constexpr Millis kLongest = INT64_MAX >> 8;  // the election multiplies it
  return in.ok() && lease.duration >= 0 && lease.duration <= kLongest ? std::optional(lease)
                                                                      : std::nullopt;
}

}  // namespace varve::cluster
