#include "sync/session/upload_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "sync/upload_row.h"
#include "wire/satellite.pb.h"

namespace varve::sync::session {
namespace {

constexpr std::size_t kMostRelationBytes = 4 * kMiB;  // of all together
constexpr std::size_t kMostWaitingBytes = 4 * kMiB;
constexpr std::size_t kBytesInTurn = 128 * kKiB;
// Values and tags of one operation. Parsed, each takes twenty times its least size on the wire.
constexpr std::size_t kMostOpFields = 65'536;

// Fields of a message and of those `depth` levels within. Bytes that look like fields count too.
std::size_t count_wire_fields(std::string_view message, int depth) {
  std::size_t count = 0;
  for (ByteReader in(message); !in.rest().empty() && count <= kMostOpFields; ++count) {
    if (const std::uint64_t type = in.varint() & 7; type == 0) {
      in.varint();
    } else if (type == 2) {
      const std::string_view inner = in.sized();
      if (depth > 0) count += count_wire_fields(inner, depth - 1);
    } else if (type == 1 || type == 5) {
      in.bytes(type == 1 ? 8 : 4);
    }
  }
  return count;
}

Status move_uploaded_row(sat::SatOpRow& row, const v1::Upload::Table& table, v1::Upload::Row& to) {
  to.mutable_nulls()->swap(*row.mutable_nulls_bitmask());
  to.mutable_values()->Swap(row.mutable_values());
  if (is_whole(to, table)) return {};
  return fail(Code::kInvalid,
              fmt::format("a row lacks a value and a null bit for each of its {} columns",
                          table.columns_size()));
}

}  // namespace

Status UploadReader::read_relation(std::string_view body) {
  sat::SatRelation message;
  if (!parse_body(body, message)) return fail(Code::kInvalid, "a SatRelation is malformed");
  Relation relation;
  relation.table.set_name(message.table_name());
  for (const auto& column : message.columns()) relation.table.add_columns(column.name());
  const auto [slot, added] = relations_.try_emplace(message.relation_id());
  if (!added) relation_bytes_ -= slot->second.table.SpaceUsedLong();
  slot->second = std::move(relation);
  relation_bytes_ += slot->second.table.SpaceUsedLong();
  if (relation_bytes_ <= kMostRelationBytes) return {};
  return fail(Code::kLimit, fmt::format("relations take more than {} bytes", kMostRelationBytes));
}

void UploadReader::give_ops(std::string frame) {
  frame_ = std::move(frame);
  frame_read_ = 1;
}

bool UploadReader::full() const { return waiting_bytes_ >= kMostWaitingBytes; }

// One operation at a time, so that a flood of tiny ones is refused before it has taken memory.
Status UploadReader::read_some() {
  constexpr std::uint64_t kOpTag = sat::SatOpLog::kOpsFieldNumber << 3 | 2;
  const std::size_t end = std::min(frame_read_ + kBytesInTurn, frame_.size());
  while (frame_read_ < end && !full()) {
    ByteReader in(std::string_view(frame_).substr(frame_read_));
    const bool is_op = in.varint() == kOpTag;
    const std::string_view bytes = in.sized();
    frame_read_ = frame_.size() - in.rest().size();
    sat::SatTransOp op;
    if (!is_op || !in.ok() || count_wire_fields(bytes, 2) > kMostOpFields ||
        !parse_body(bytes, op)) {
      return fail(Code::kInvalid, "a SatOpLog is malformed");
    }
    VARVE_TRY(read_op(op));
    if (waiting_bytes_ + (open_ ? open_->bytes : 0) > most_bytes_) {
      return fail(Code::kLimit, fmt::format("a transaction takes more than {} bytes", most_bytes_),
                  {}, "raise --max-transaction-bytes");
    }
  }
  if (frame_read_ >= frame_.size()) std::string().swap(frame_);
  return {};
}

std::optional<v1::Upload> UploadReader::take() {
  if (waiting_.empty()) return std::nullopt;
  Gathered oldest = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= oldest.bytes;
  return std::move(oldest.upload);
}

Status UploadReader::read_op(sat::SatTransOp& op) {
  using Op = v1::Upload::Op;
  if (op.has_begin() == open_.has_value()) {
    return fail(Code::kInvalid, open_ ? "a transaction begins within another"
                                      : "an operation is outside any transaction");
  }
  switch (op.op_case()) {
    case sat::SatTransOp::kBegin: {
      ByteReader lsn(op.begin().lsn());
      v1::Upload& upload = open_.emplace(Gathered{{}, sizeof(Gathered) + device_.size()}).upload;
      upload.set_device(device_);
      upload.set_lsn(lsn.big_endian<std::uint32_t>());
      upload.set_timestamp(static_cast<Millis>(op.begin().commit_timestamp()));
      ++transactions_;
      if (!lsn.finished()) return fail(Code::kInvalid, "a transaction's LSN is not of 4 bytes");
      return {};
    }
    case sat::SatTransOp::kCommit:
      waiting_bytes_ += open_->bytes;
      waiting_.push_back(*std::exchange(open_, std::nullopt));
      return {};
    case sat::SatTransOp::kInsert: {
      auto& insert = *op.mutable_insert();
      return add_op(Op::INSERT, insert.relation_id(), *insert.mutable_row_data(), nullptr,
                    *insert.mutable_tags());
    }
    case sat::SatTransOp::kUpdate: {
      auto& update = *op.mutable_update();
      return add_op(Op::UPDATE, update.relation_id(), *update.mutable_row_data(),
                    update.has_old_row_data() ? update.mutable_old_row_data() : nullptr,
                    *update.mutable_tags());
    }
    case sat::SatTransOp::kDelete: {
      auto& removal = *op.mutable_delete_();
      return add_op(Op::DELETE, removal.relation_id(), *removal.mutable_old_row_data(), nullptr,
                    *removal.mutable_tags());
    }
    case sat::SatTransOp::kCompensation: {
      auto& compensation = *op.mutable_compensation();
      return add_op(Op::COMPENSATION, compensation.relation_id(), *compensation.mutable_pk_data(),
                    nullptr, *compensation.mutable_tags());
    }
    default:
      return fail(Code::kInvalid, "a device may only insert, update, delete and compensate");
  }
}

Status UploadReader::add_op(v1::Upload::Op::Kind kind, std::uint32_t relation, sat::SatOpRow& row,
                            sat::SatOpRow* old_row,
                            google::protobuf::RepeatedPtrField<std::string>& tags) {
  const auto found = relations_.find(relation);
  if (found == relations_.end()) {
    return fail(Code::kInvalid, fmt::format("relation {} is unknown", relation), {},
                "send its SatRelation first");
  }
  auto& [table, used_in, place] = found->second;
  v1::Upload& upload = open_->upload;
  if (std::exchange(used_in, transactions_) != transactions_) {
    place = static_cast<std::uint32_t>(upload.tables_size());
    *upload.add_tables() = table;
    open_->bytes += table.SpaceUsedLong();
  }
  v1::Upload::Op& op = *upload.add_ops();
  op.set_kind(kind);
  op.set_table(place);
  VARVE_TRY(move_uploaded_row(row, table, *op.mutable_row()));
  if (old_row != nullptr) VARVE_TRY(move_uploaded_row(*old_row, table, *op.mutable_old_row()));
  op.mutable_tags()->Swap(&tags);
  open_->bytes += op.SpaceUsedLong();
  return {};
}

}  // namespace varve::sync::session
