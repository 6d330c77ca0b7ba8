#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

namespace varve::net {

inline grpc::ByteBuffer to_buffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

// Leaves `buffer` empty.
inline std::string take_bytes(grpc::ByteBuffer& buffer) {
  std::string bytes;
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) bytes.append(slice.begin(), slice.end());
  buffer.Clear();
  return bytes;
}

}  // namespace varve::net
