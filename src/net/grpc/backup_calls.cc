#include "net/grpc/backup_calls.h"

#include <algorithm>

#include "net/grpc/handlers.h"
#include "net/grpc/varve_codec.h"
#include "service/backups.h"

namespace varve::net {
namespace {

using transfer::Backup;
using transfer::BackupFile;

using SendPiece = std::function<Status(v1::Piece)>;
using NextPiece = std::function<Result<v1::Piece>()>;

Status send_pieces(std::string_view bytes, const SendPiece& send) {
  do {
    v1::Piece piece;
    piece.set_data(std::string(bytes.substr(0, kChunkBytes)));
    bytes.remove_prefix(piece.data().size());
    piece.set_last(bytes.empty());
    VARVE_TRY(send(std::move(piece)));
  } while (!bytes.empty());
  return {};
}

Result<std::string> gather_pieces(std::uint64_t limit, const NextPiece& next) {
  std::string bytes;
  while (true) {
    VARVE_ASSIGN(const v1::Piece piece, next());
    if (bytes.size() + piece.data().size() > limit) {
      return fail(Code::kInvalid, "a file of the backup is longer than it may be");
    }
    bytes += piece.data();
    if (piece.last()) return bytes;
  }
}

Status send_file(Backup& backup, const std::string& name, const SendPiece& send) {
  const std::vector<BackupFile>& files = backup.manifest().image.files;
  const auto file = std::ranges::find(files, name, &BackupFile::name);
  if (file == files.end()) return fail(Code::kInvalid, "the backup has no file of that name");
  VARVE_ASSIGN(const std::string bytes, backup.read(*file));
  return send_pieces(bytes, send);
}

// `from` is a Call or a ClientCall.
template <typename Message>
Result<Message> receive(auto& from) {
  VARVE_ASSIGN(const std::optional<std::string> bytes, from.read());
  if (!bytes) return fail(Code::kInvalid, "the stream ended before the backup was whole");
  return parse<Message>(*bytes);
}

// The backup that the other side has.
class FarBackup final : public Backup {
 public:
  using Ask = std::function<Status(const std::string& file)>;

  static Result<std::unique_ptr<Backup>> open(Ask ask, NextPiece next) {
    VARVE_ASSIGN(const std::string bytes, gather_pieces(transfer::kMaxManifestBytes, next));
    VARVE_ASSIGN(transfer::Manifest manifest, transfer::decode_manifest(bytes));
    return std::make_unique<FarBackup>(std::move(manifest), std::move(ask), std::move(next));
  }

  FarBackup(transfer::Manifest manifest, Ask ask, NextPiece next)
      : Backup(std::move(manifest)), ask_(std::move(ask)), next_(std::move(next)) {}

  Result<std::string> read(const BackupFile& file) override {
    VARVE_TRY(ask_(file.name));
    return gather_pieces(file.size, next_);
  }

 private:
  Ask ask_;
  NextPiece next_;
};

}  // namespace

Status serve_backup(engine::Engine& engine, Call& call) {
  VARVE_ASSIGN(const auto first, receive<v1::BackupRequest>(call));
  VARVE_ASSIGN(const auto backup, transfer::open_backup(engine, first.database()));
  const SendPiece send = [&](const v1::Piece& piece) { return write(call, piece); };
  VARVE_TRY(send_pieces(transfer::encode_manifest(backup->manifest()), send));
  while (true) {
    VARVE_ASSIGN(const std::optional<std::string> bytes, call.read());
    if (!bytes) return {};
    VARVE_ASSIGN(const auto request, parse<v1::BackupRequest>(*bytes));
    VARVE_TRY(send_file(*backup, request.file(), send));
  }
}

Status serve_restore(engine::Engine& engine, Call& call) {
  VARVE_ASSIGN(const auto first, receive<v1::RestoreRequest>(call));
  const auto ask = [&](const std::string& file) {
    v1::RestoreResponse response;
    response.set_wanted_file(file);
    return write(call, response);
  };
  const auto next = [&]() -> Result<v1::Piece> {
    VARVE_ASSIGN(auto request, receive<v1::RestoreRequest>(call));
    return std::move(*request.mutable_piece());
  };
  VARVE_ASSIGN(const auto backup, FarBackup::open(ask, next));
  VARVE_ASSIGN(const T basis, service::restore_backup(engine, first.database(), *backup,
                                                      from_wire(first.as_of()), call.stop()));
  v1::RestoreResponse response;
  response.set_basis(basis);
  call.send_last(response.SerializeAsString());
  return {};
}

Result<std::unique_ptr<Backup>> call_backup(std::unique_ptr<ClientCall> call,
                                            const std::string& name) {
  const std::shared_ptr<ClientCall> shared = std::move(call);
  v1::BackupRequest first;
  first.set_database(name);
  shared->write(first.SerializeAsString(), false);
  const auto ask = [shared](const std::string& file) {
    v1::BackupRequest request;
    request.set_file(file);
    shared->write(request.SerializeAsString(), false);
    return Status();
  };
  return FarBackup::open(ask, [shared] { return receive<v1::Piece>(*shared); });
}

Result<T> call_restore(ClientCall& call, const std::string& name, Backup& backup,
                       std::optional<service::Moment> as_of) {
  v1::RestoreRequest first;
  first.set_database(name);
  if (as_of) to_wire(*as_of, *first.mutable_as_of());
  call.write(first.SerializeAsString(), false);
  const SendPiece send = [&](v1::Piece piece) {
    v1::RestoreRequest request;
    *request.mutable_piece() = std::move(piece);
    call.write(request.SerializeAsString(), false);
    return Status();
  };
  VARVE_TRY(send_pieces(transfer::encode_manifest(backup.manifest()), send));
  while (true) {
    VARVE_ASSIGN(const auto response, receive<v1::RestoreResponse>(call));
    if (response.has_basis()) return response.basis();
    VARVE_TRY(send_file(backup, response.wanted_file(), send));
  }
}

}  // namespace varve::net
