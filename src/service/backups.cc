#include "service/backups.h"

#include <fmt/format.h>

namespace varve::service {

Result<T> restore_backup(engine::Engine& engine, const std::string& name, transfer::Backup& backup,
                         std::optional<Moment> as_of, const Cancellation& stop) {
  const engine::Image& image = backup.manifest().image;
  engine::Restore restore = {name, image, [&](const auto& file) { return backup.read(file); }};
  if (as_of && as_of->is_instant) {
    restore.latest = as_of->value;
  } else if (as_of) {
    restore.last = static_cast<T>(as_of->value);
    if (as_of->value < 0 || restore.last > image.position.t) {
      return fail(Code::kInvalid,
                  fmt::format("the backup has transactions 0 to {}, and not {}", image.position.t,
                              as_of->value),
                  {}, "give one of those, or choose another backup");
    }
  }
  return engine.restore_database(restore, stop);
}

}  // namespace varve::service
