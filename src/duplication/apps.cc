#include "duplication/apps.h"

#include "duplication/records.h"
#include "engine/mirror.h"

namespace varve::duplication {
namespace {

Result<App> find_app(engine::Engine& engine, const std::string& name) {
  VARVE_ASSIGN(const engine::Mirror::Listing listing, engine::Mirror(engine).find(name));
  VARVE_ASSIGN(const std::vector<Duplication> duplications, duplications_of(engine, name));
  return App{name, app_id_of(listing.id), !duplications.empty()};
}

}  // namespace

Result<std::vector<App>> list_apps(engine::Engine& engine) {
  VARVE_TRY(engine.confirm());
  std::vector<App> apps;
  for (const std::string& name : engine.list_databases()) {
    Result<App> app = find_app(engine, name);
    if (!app && app.error().code == Code::kNotFound) continue;  // it has just been deleted
    VARVE_ASSIGN(apps.emplace_back(), std::move(app));
  }
  return apps;
}

Result<AppPartition> partition_of_app(engine::Engine& engine, const std::string& name) {
  VARVE_TRY(engine.confirm());
  VARVE_ASSIGN(const engine::SnapshotPtr snapshot, engine.snapshot(name));
  return AppPartition{app_id_of(snapshot->id), engine.statistics().epoch, snapshot->db.basis()};
}

}  // namespace varve::duplication
