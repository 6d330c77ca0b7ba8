#include "engine/mirror.h"

#include <fmt/format.h>

#include "base/logging.h"
#include "engine/images.h"
#include "engine/log_tail.h"
#include "engine/parts.h"

namespace varve::engine {
namespace {

// Nothing for a database that is yet to be created.
Result<std::optional<DatabaseId>> check_place(const Ledger& ledger, const Mirror::Place& place) {
  VARVE_CHECK(place.standing.role == Standing::Role::kFollowing);
  const auto moved = [&](std::string_view how) {
    return fail(Code::kStaleBasis, fmt::format("{} {}", place.database, how));
  };
  const auto entry = ledger.catalog().entries().find(place.database);
  if (entry == ledger.catalog().entries().end()) {
    if (place.follows) return moved("has been deleted");
    VARVE_TRY(check_database_name(place.database));
    return std::nullopt;
  }
  const DatabaseId id = entry->second.id;
  if (!place.follows) return moved("has been created meanwhile");
  if (ledger.catalog().standing(id) != place.standing) {
    return moved("no longer follows " + place.standing.peer);
  }
  const storage::Database& database = *ledger.find(id);
  if (database.unopened) return std::unexpected(database.unopened->damage);
  VARVE_ASSIGN(const Position position, database.db.position(database.db.basis()));
  if (position != place.follows) return moved("is not at the expected position");
  return id;
}

class AppendJob final : public Job {
 public:
  AppendJob(Mirror::Place place, std::vector<Transaction> transactions,
            std::function<void(Status)> done, Maintenance& maintenance)
      : Job(1),
        place_(std::move(place)),
        transactions_(std::move(transactions)),
        done_(std::move(done)),
        maintenance_(maintenance) {}

  [[nodiscard]] bool is_ready(const Ledger& ledger) const override {
    const auto entry = ledger.catalog().find(place_.database);
    // A failure is for stage() to report.
    return !entry || maintenance_.has_room(*ledger.find((*entry)->id)).value_or(true);
  }

  void stage(Ledger& ledger) override {
    result_ = append(ledger);
    transactions_ = {};
  }

  void finish(const Status& outcome) override {
    std::exchange(done_, {})(outcome ? result_ : outcome);
  }

 private:
  Status append(Ledger& ledger) {
    VARVE_ASSIGN(std::optional<DatabaseId> id, check_place(ledger, place_));
    if (id && !transactions_.empty()) VARVE_TRY(maintenance_.has_room(*ledger.find(*id)));
    for (Transaction& transaction : transactions_) {
      if (transaction.t != (id ? ledger.find(*id)->log.end() : 0)) {
        return fail(Code::kInvalid, fmt::format("transaction {} is out of order", transaction.t));
      }
      if (id) {
        VARVE_TRY(ledger.copy(*id, transaction));
      } else {
        VARVE_TRY(ledger.create(place_.database, std::move(transaction), place_.standing));
        id = ledger.catalog().entries().at(place_.database).id;
      }
    }
    return {};
  }

  Mirror::Place place_;
  std::vector<Transaction> transactions_;
  std::function<void(Status)> done_;
  Maintenance& maintenance_;
  Status result_;
};

// The log that an image will continue; empty for a database that is yet to be created.
Result<log::Log> log_to_continue(const Context& context, const Mirror::Place& place) {
  log::Log log;
  VARVE_TRY(context.pipeline.control([&](Ledger& ledger) -> Status {
    VARVE_ASSIGN(const std::optional<DatabaseId> id, check_place(ledger, place));
    if (id) log = ledger.find(*id)->log;
    return {};
  }));
  return log;
}

}  // namespace

Result<Mirror::Listing> Mirror::find(std::string_view name) const {
  const auto catalog = engine_.parts_->published.catalog();
  VARVE_ASSIGN(const Catalog::Entry* entry, catalog->find(name));
  return Listing{entry->id, catalog->standing(entry->id)};
}

Status Mirror::edit_standing(const std::string& name,
                             const std::function<Status(const Db&, Standing&)>& edit) {
  std::optional<Standing> changed;
  VARVE_TRY(engine_.parts_->control([&](Ledger& ledger) -> Status {
    VARVE_ASSIGN(const Catalog::Entry* entry, ledger.catalog().find(name));
    const DatabaseId id = entry->id;
    const storage::Database& database = *ledger.find(id);
    if (database.unopened) return std::unexpected(database.unopened->damage);
    Standing standing = ledger.catalog().standing(id);
    VARVE_TRY(edit(database.db, standing));
    if (standing == ledger.catalog().standing(id)) return {};
    changed = standing;
    return ledger.set_standing(id, standing);
  }));
  if (changed) {
    const Status writable = check_writable(name, *changed);
    report(Severity::kInfo, writable ? name + " is now writable here" : writable.error().cause);
  }
  return {};
}

void Mirror::set_trouble(const std::string& work, const std::string& trouble) {
  Engine::Parts& parts = *engine_.parts_;
  const std::lock_guard lock(parts.troubles_mutex);
  parts.troubles.erase(work);
  if (!trouble.empty()) parts.troubles[work] = trouble;
}

Status Mirror::edit_cursor(const std::string& name, DatabaseId id, const std::string& cursor,
                           const DefinitionEdit& edit) {
  return engine_.parts_->control([&](Ledger& ledger) -> Status {
    const storage::Database* database = ledger.find(id);
    if (database == nullptr) return fail(Code::kNotFound, name + " was just deleted");
    std::optional<std::string> before;
    if (database->cursors->contains(cursor)) before = database->cursors->at(cursor);
    std::optional<std::string> after = before;
    VARVE_TRY(edit(after));
    return after == before ? Status() : ledger.set_cursor(id, cursor, std::move(after));
  });
}

void Mirror::append(Place place, std::vector<Transaction> transactions,
                    std::function<void(Status)> done) {
  const auto term = engine_.parts_->term();
  if (!term) return done(std::unexpected(term.error()));
  (*term)->pipeline.submit(std::make_shared<AppendJob>(std::move(place), std::move(transactions),
                                                       std::move(done), (*term)->maintenance));
}

Result<HeldImage> Mirror::salvage(const std::string& name, T from, const Cancellation& stop) {
  VARVE_ASSIGN(const auto term, engine_.parts_->term());
  VARVE_ASSIGN(const Listing listing, find(name));
  VARVE_TRY(term->maintenance.indexer().flush(listing.id, term->maintenance.stopping()));
  VARVE_ASSIGN(const Published::Found found, term->context.published.find(name));
  return salvage_image(found, from, term->context.shelf, stop);
}

Result<std::vector<std::size_t>> Mirror::expect(const std::string& database, const Image& image) {
  VARVE_TRY(check_database_name(database));
  VARVE_ASSIGN(const auto term, engine_.parts_->term());
  VARVE_ASSIGN(const StagedBlobs staged, keep_staged(term->context, database, image));
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < image.files.size(); ++i) {
    if (!staged.contains(image.files[i].name)) missing.push_back(i);
  }
  return missing;
}

Status Mirror::stage(const std::string& database, const Image::File& file, std::string bytes) {
  VARVE_TRY(check_database_name(database));
  VARVE_ASSIGN(const auto term, engine_.parts_->term());
  return stage_file(term->context, database, file, std::move(bytes));
}

Status Mirror::install(const Place& place, const Image& image, const Cancellation& stop) {
  if (place.follows && image.position.t <= place.follows->t) {
    return fail(Code::kInvalid, "the image is no later than the database");
  }
  VARVE_ASSIGN(const auto term, engine_.parts_->term());
  const Context& context = term->context;
  VARVE_ASSIGN(const StagedBlobs staged, keep_staged(context, place.database, image));
  if (staged.size() < image.files.size()) {
    return fail(Code::kBusy, "some of the image's files have not arrived");
  }
  VARVE_ASSIGN(log::Log own, log_to_continue(context, place));
  VARVE_ASSIGN(blob::Blobs written, store_tail(own, context.shelf));
  Result<storage::Database> database =
      import_staged(context, image, staged, std::move(own), stop, written);
  if (!database) {
    context.shelf.discard(written);
    // Our copy of a file may be what is damaged.
    if (database.error().code == Code::kDamaged) {
      VARVE_TRY(keep_staged(context, place.database, {}));
    }
    return std::unexpected(database.error());
  }
  return context.commit(written, [&](Ledger& ledger) -> Status {
    VARVE_ASSIGN(const std::optional<DatabaseId> id, check_place(ledger, place));
    if (!is_still_staged(ledger, place.database, staged)) {
      return fail(Code::kBusy, "the image's files have been given up meanwhile");
    }
    const storage::Root root = storage::root_of(*database);
    VARVE_TRY(id ? ledger.advance(*id, *std::move(database))
                 : ledger.create(place.database, root, *std::move(database), image.policy,
                                 place.standing));
    return unstage(ledger, place.database);
  });
}

}  // namespace varve::engine
