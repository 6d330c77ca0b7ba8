// Simulated devices follow random histories by their views' moves, and must always hold what the
// definition says. VARVE_VIEW_SEEDS sets how many histories.

#include <fmt/format.h>

#include <cstdlib>

#include "sync/tags.h"
#include "sync/views/world.h"

namespace varve::sync::views_test {
namespace {

using test::must;

// By table and key: the listed cells that are not NULL, and the tags.
using Contents = std::map<std::string, std::string>;

// A stage, with what the oracle knew then.
struct Moment {
  Stage stage;
  std::vector<TableSpec> tables;
  Plain plain;

  [[nodiscard]] std::size_t number_of(const std::string& name) const {
    return static_cast<std::size_t>(std::ranges::find(tables, name, &TableSpec::name) -
                                    tables.begin());
  }
  [[nodiscard]] std::string key_of(std::size_t table, EntityId e) const {
    std::string text = tables[table].name;
    for (const std::string& part : tables[table].key) {
      text += fmt::format(" {}", plain.rows[table].at(e).at(part).value_or(-1));
    }
    return text;
  }
  [[nodiscard]] std::string row_of(std::size_t table, EntityId e) const {
    std::string text;
    for (const auto& [column, cell] : plain.rows[table].at(e)) {
      if (cell && tables[table].listed.contains(column))
        text += fmt::format("{}={} ", column, *cell);
    }
    const std::size_t place = *stage.layout->find_table(tables[table].name);
    return text + fmt::format("{}", fmt::join(must(read_tags(stage, place, {&e, 1}))[0], ","));
  }
  [[nodiscard]] Contents contents_of(const Held& held) const {
    Contents contents;
    for (std::size_t table = 0; table < held.size(); ++table) {
      for (const EntityId e : held[table]) contents[key_of(table, e)] = row_of(table, e);
    }
    return contents;
  }
};

struct Tally {
  std::size_t entered = 0, left = 0, deleted = 0, updated = 0, passed_on = 0, spared = 0;
};

class Trial {
 public:
  Trial(std::uint64_t seed, Tally& tally) : world_(seed), tally_(tally), now_(capture()) {
    for (Device& device : devices_) {
      device.wish = world_.random_wish();
      device.view = open(now_, device.wish);
      device.contents = expected(device.wish);
      interests_.put(*device.view);
    }
  }

  void take_a_step() {
    const Moment before = now_;
    if (world_.below(25) == 0) {
      world_.change_layout();
      now_ = capture();
      for (Device& device : devices_) reopen(device, before, device.wish);
    } else {
      const std::uint64_t count = world_.below(5) == 0 ? 2 + world_.below(8) : 1;
      for (std::uint64_t n = 0; n < count; ++n) world_.change_rows();
      now_ = capture();
      advance(before, count == 1);
    }
    if (world_.below(8) == 0) reopen(any_device(), now_, world_.random_wish());
    for (Device& device : devices_) check(device);
    const Device& sample = any_device();
    past_.push_back({now_, sample.wish, sample.contents});
    resume(past_[world_.below(past_.size())]);
  }

 private:
  struct Device {
    Wish wish;
    std::unique_ptr<View> view;
    Contents contents;
  };
  struct Past {
    Moment moment;
    Wish wish;
    Contents contents;
  };

  Moment capture() { return {world_.rig.stage(), world_.tables, world_.read_plainly()}; }
  Device& any_device() { return devices_[world_.below(devices_.size())]; }
  Contents expected(const Wish& wish) { return now_.contents_of(world_.held_by(wish, now_.plain)); }
  std::unique_ptr<View> open(const Moment& at, const Wish& wish) {
    return must(View::open(at.stage, world_.selection_of(wish), {}, Cancellation()));
  }

  void advance(const Moment& before, bool is_single) {
    const bool is_told = is_single && world_.below(4) != 0;
    const Step step =
        must(Step::between(before.stage, now_.stage, is_told ? &world_.rig.last() : nullptr));
    const bool is_routed = world_.below(8) != 0;
    const std::vector<View*> touched =
        is_routed ? must(interests_.touched_by(step)) : std::vector<View*>();
    for (Device& device : devices_) {
      if (is_routed && std::ranges::count(touched, device.view.get()) == 0) {
        ++tally_.spared;
        continue;
      }
      const std::size_t budget = world_.below(60) == 0 ? world_.below(8) : SIZE_MAX;
      const std::optional<Moves> moves = must(device.view->advance(step, budget));
      if (!moves) {
        ASSERT_NE(budget, SIZE_MAX);
        reopen(device, before, device.wish);
        continue;
      }
      apply(*moves, before, is_single, device.contents);
      interests_.put(*device.view);
    }
  }

  void reopen(Device& device, const Moment& before, Wish wish) {
    interests_.remove(*device.view);
    const auto old_view = open(before, device.wish);
    device.wish = std::move(wish);
    device.view = open(now_, device.wish);
    apply(must(difference({before.stage, *old_view}, {now_.stage, *device.view}, Cancellation())),
          before, false, device.contents);
    interests_.put(*device.view);
  }

  // As a server does, it reads the past from the present database.
  void resume(Past past) {
    past.moment.stage = world_.rig.stage(past.moment.stage.t);
    const Wish& wish = world_.below(3) == 0 ? any_device().wish : past.wish;
    const auto then = open(past.moment, past.wish);
    const auto now = open(now_, wish);
    apply(must(difference({past.moment.stage, *then}, {now_.stage, *now}, Cancellation())),
          past.moment, false, past.contents);
    EXPECT_EQ(past.contents, expected(wish)) << "resuming from " << past.moment.stage.t;
  }

  // With `exact`, no row may be sent in vain.
  void apply(const Moves& moves, const Moment& before, bool exact, Contents& contents) {
    std::set<std::string> seen;
    for (std::size_t place = 0; place < moves.size(); ++place) {
      const std::size_t table = now_.number_of(now_.stage.layout->tables[place].name);
      for (const RowMove& move : moves[place]) {
        const bool was_held = move.before != index::kLeastEntity;
        const bool is_held = move.after != index::kLeastEntity;
        const std::string key =
            was_held ? before.key_of(table, move.before) : now_.key_of(table, move.after);
        EXPECT_TRUE(seen.insert(key).second) << key << " comes twice";
        EXPECT_EQ(contents.contains(key), was_held) << key;
        const bool exists = std::ranges::any_of(now_.plain.rows[table], [&](const auto& row) {
          return now_.key_of(table, row.first) == key;
        });
        EXPECT_EQ(move.deleted, !exists && now_.tables[table].enabled) << key;
        if (!is_held) {
          contents.erase(key);
          ++(move.deleted ? tally_.deleted : tally_.left);
          continue;
        }
        EXPECT_EQ(now_.key_of(table, move.after), key);
        const std::string row = now_.row_of(table, move.after);
        EXPECT_FALSE(exact && contents[key] == row) << key << " did not change";
        contents[key] = row;
        ++(!was_held                   ? tally_.entered
           : move.before == move.after ? tally_.updated
                                       : tally_.passed_on);
      }
    }
  }

  void check(Device& device) {
    const Held held = world_.held_by(device.wish, now_.plain);
    EXPECT_EQ(device.contents, now_.contents_of(held)) << "at " << now_.stage.t;
    const auto rows = device.view->rows();
    for (std::size_t table = 0; table < held.size(); ++table) {
      if (!now_.tables[table].enabled) continue;
      const std::size_t place = *now_.stage.layout->find_table(now_.tables[table].name);
      EXPECT_TRUE(std::ranges::equal(rows[place], held[table]));
      for (const auto& [e, row] : now_.plain.rows[table]) {
        EXPECT_EQ(device.view->holds(place, e), held[table].contains(e));
      }
    }
  }

  World world_;
  Tally& tally_;
  Moment now_;
  std::array<Device, 6> devices_;
  Interests interests_;
  std::vector<Past> past_;
};

TEST(ViewsAtRandom, DevicesHoldWhatTheDefinitionSays) {
  const char* given = std::getenv("VARVE_VIEW_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const std::uint64_t seeds = given != nullptr ? std::stoull(given) : 15;
  Tally tally;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Trial trial(seed, tally);
    for (int step = 0; step < 80; ++step) {
      trial.take_a_step();
      if (HasFailure()) return;
    }
  }
  for (const std::size_t count :
       {tally.entered, tally.left, tally.deleted, tally.updated, tally.passed_on, tally.spared}) {
    EXPECT_GT(count, seeds) << "the histories are too dull";
  }
}

}  // namespace
}  // namespace varve::sync::views_test
