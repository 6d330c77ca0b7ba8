#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sync/layout.h"

namespace Electric::Satellite {}

// Satellite's WebSocket messages: see proto/satellite.proto.
namespace varve::sync::session {

namespace sat = Electric::Satellite;

enum class FrameType : std::uint8_t {
  kError = 0,
  kOpLog = 9,
  kRelation = 10,
  kSubsDataError = 14,
  kSubsDataBegin = 15,
  kSubsDataEnd = 16,
  kShapeDataBegin = 17,
  kShapeDataEnd = 18,
  kRequest = 21,
  kResponse = 22,
  kAck = 23,
  kUnsubsDataBegin = 24,
  kUnsubsDataEnd = 25,
};

// Clients before 0.12 have faults that the server works around, and cannot unsubscribe.
enum class Vintage : std::uint8_t { kOld, kCurrent };

std::string frame_of(FrameType type, const google::protobuf::MessageLite& message);
inline std::string empty_frame(FrameType type) { return {static_cast<char>(type)}; }
[[nodiscard]] bool parse_body(std::string_view body, google::protobuf::MessageLite& message);

// A table's relation id is its place in the layout, plus one.
constexpr std::uint32_t relation_id(std::size_t table) {
  return static_cast<std::uint32_t>(table + 1);
}
std::string relation_frame(const Layout& layout, std::size_t table, Vintage vintage);

// What a transaction says of itself.
struct Heading {
  std::uint64_t id = 0;
  std::string lsn;
  std::string origin;
  Millis timestamp = 0;
  bool migration = false;
};

// A row's values, in the order of its relation. Clear it to use it again.
class WireRow {
 public:
  void clear();
  void add(std::string_view value);
  void add_null();

 private:
  friend class OpLogs;
  void grow_mask();

  std::size_t size_ = 0;
  std::string mask_;
  std::string values_;  // as fields of a SatOpRow
};

// Operations, in SatOpLog frames of a moderate size. Rows are written without generated messages,
// which would cost several allocations for each cell.
class OpLogs {
 public:
  using TagList = std::span<const std::string>;

  void begin(const Heading& heading);
  void commit(const Heading& heading);
  void insert(std::size_t table, const WireRow& row, TagList tags);
  void update(std::size_t table, const WireRow& row, const WireRow& old, TagList tags);
  void remove(std::size_t table, const WireRow& old);
  void gone(std::size_t table, const WireRow& key);
  // `op` is a SatTransOp.
  void add(const google::protobuf::MessageLite& op);
  void append(const OpLogs& other);
  // A frame of another type.
  void add_frame(std::string frame);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return frames_.empty(); }
  std::vector<std::string> take();

 private:
  void add_row_op(int field, std::size_t table, const WireRow& row, const WireRow* old,
                  TagList tags);
  // The frame in which `size` more bytes are to go.
  std::string& room_for(std::size_t size);

  std::vector<std::string> frames_;
  std::size_t bytes_ = 0;
  bool open_ = false;  // the last frame takes more operations; none does after a commit
};

}  // namespace varve::sync::session
