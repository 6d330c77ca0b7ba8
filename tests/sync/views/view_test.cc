#include "sync/view.h"

#include <fmt/format.h>

#include <random>

#include "sync/rig.h"
#include "sync/shapes/intervals.h"

namespace varve::sync::views_test {
namespace {

using test::must;

constexpr std::string_view kListsSchema = R"([
  {:db/ident :lists/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :lists/title :db/valueType :db.type/string}
  {:db/ident :items/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :items/list :db/valueType :db.type/ref :varve/refersTo :lists/id
   :varve/onDelete :cascade}
  {:db/ident :items/rank :db/valueType :db.type/long :db/index true}
  {:db/ident :items/secret :db/valueType :db.type/string}
  {:db/ident :items/also :db/valueType :db.type/ref :db/cardinality :db.cardinality/many
   :varve/refersTo :lists/id :varve/onDelete :nullify}
  {:db/ident :members/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :members/list :db/valueType :db.type/ref :varve/refersTo :lists/id}
  {:db/ident :members/who :db/valueType :db.type/long :db/index true}
  {:db/ident :posts/id :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :posts/reply :db/valueType :db.type/ref :varve/refersTo :posts/id}
  {:db/ident :posts/hidden :db/valueType :db.type/boolean}])";
constexpr const char* kMembersOnly =
    "this.id IN (SELECT m.list FROM members m WHERE m.who = auth.who)";

v1::DeviceShape shape_of(const std::string& table, const std::string& where = "") {
  v1::DeviceShape shape;
  shape.set_table(table);
  shape.set_where(where);
  return shape;
}

v1::DeviceShape including(v1::DeviceShape outer, const std::string& foreign_key,
                          v1::DeviceShape inner) {
  v1::DeviceShape::Include& include = *outer.add_include();
  include.add_foreign_key(foreign_key);
  *include.mutable_shape() = std::move(inner);
  return outer;
}

// Follows views as a server does. Moves read "+table key" for a row that comes, "-" for one that
// leaves, "x" for one that is deleted, and "~" for one that changes.
class Views : public testing::Test {
 protected:
  using Lines = std::vector<std::string>;
  using Heard = std::map<std::size_t, Lines>;  // by each view that was touched

  void SetUp() override {
    must(rig_.enable("lists"));
    must(rig_.enable("items", "true", {}, {"list", "rank", "also"}));
    must(rig_.enable("posts", "this.hidden IS NOT TRUE"));
  }

  void fill(int count, std::string_view form) {
    std::string forms;
    for (int i = 0; i < count; ++i) forms += fmt::format(fmt::runtime(form), i, i + 1);
    must(rig_.transact("[" + forms + "]"));
  }

  View& follow(v1::DeviceShape shape, int who = 0) {
    const Selection selection{{std::move(shape)}, {{"who", std::to_string(who)}}};
    views_.push_back(must(View::open(rig_.stage(), selection, {}, Cancellation())));
    interests_.put(*views_.back());
    return *views_.back();
  }

  std::size_t count_rows(View& view) {
    std::size_t count = 0;
    for (const auto& rows : view.rows()) count += rows.size();
    return count;
  }

  // Commits, and calls `visit(view's number, moves, stage before)` for each view that it touches.
  template <typename Visit>
  void commit(std::string_view forms, std::size_t budget, const Visit& visit) {
    const Stage before = rig_.stage();
    must(rig_.transact(forms));
    const Step step = must(Step::between(before, rig_.stage(), &rig_.last()));
    for (View* view : must(interests_.touched_by(step))) {
      const std::optional<Moves> moves = must(view->advance(step, budget));
      moves ? interests_.put(*view) : interests_.remove(*view);
      const auto place = std::ranges::find(views_, view, &std::unique_ptr<View>::get);
      visit(static_cast<std::size_t>(place - views_.begin()), moves, before);
    }
  }

  // The budget is small, so this also shows that the work follows what is affected.
  Heard hear(std::string_view forms, std::size_t budget = 20) {
    Heard heard;
    commit(forms, budget, [&](std::size_t view, const auto& moves, const Stage& before) {
      heard[view] = moves ? describe(*moves, before) : Lines{"over budget"};
    });
    return heard;
  }

  std::size_t count_moves(std::string_view forms) {
    std::size_t count = 0;
    commit(forms, SIZE_MAX, [&](std::size_t, const auto& moves, const Stage&) {
      for (const auto& table : moves.value()) count += table.size();
    });
    return count;
  }

  Lines describe(const Moves& moves, const Stage& before) {
    const Stage now = rig_.stage();
    Lines lines;
    for (std::size_t table = 0; table < moves.size(); ++table) {
      const std::string& name = now.layout->tables[table].name;
      for (const RowMove& move : moves[table]) {
        const bool stays = move.after != index::kLeastEntity;
        const char* sign = move.before == index::kLeastEntity ? "+" : "~";
        if (!stays) sign = move.deleted ? "x" : "-";
        const AttrId id = now.db.schema().key_of(name)->id;
        const auto key =
            must(stays ? now.db.value(move.after, id) : before.db.value(move.before, id));
        lines.push_back(fmt::format("{}{} {}", sign, name, key.value().view().word()));
      }
    }
    std::ranges::sort(lines);
    return lines;
  }

  Lines resume(T from, const v1::DeviceShape& shape) {
    const Stage then = rig_.stage(from);
    const Stage now = rig_.stage();
    const auto old_view = must(View::open(then, {{shape}, {}}, {}, {}));
    const auto new_view = must(View::open(now, {{shape}, {}}, {}, {}));
    return describe(must(difference({then, *old_view}, {now, *new_view}, {})), then);
  }

  test::SyncRig rig_{kListsSchema};
  std::vector<std::unique_ptr<View>> views_;
  Interests interests_;
};

TEST_F(Views, ACommitTouchesOnlyTheViewsOfItsRows) {
  fill(300, R"({{:db/id "{0}" :lists/id {0}}} {{:items/id {0} :items/list "{0}"}})");
  for (int i = 0; i < 300; ++i) {
    follow(including(shape_of("lists", fmt::format("this.id = {}", i)), "list", shape_of("items")));
  }
  for (int i = 0; i < 300; ++i) {
    follow(shape_of("items", fmt::format("this.rank >= {0}0 AND this.rank <= {0}9", i + 1)));
  }
  EXPECT_EQ(hear("[{:items/id 900 :items/list [:lists/id 7]}]"), (Heard{{7, {"+items 900"}}}));
  EXPECT_EQ(hear("[{:items/id 900 :items/list [:lists/id 8]}]"),
            (Heard{{7, {"-items 900"}}, {8, {"+items 900"}}}));
  EXPECT_EQ(hear("[{:items/id 900 :items/rank 55}]"),
            (Heard{{8, {"~items 900"}}, {304, {"+items 900", "+lists 8"}}}));
  EXPECT_EQ(hear(R"([{:lists/id 8 :lists/title "a"}])"),
            (Heard{{8, {"~lists 8"}}, {304, {"~lists 8"}}}));
  EXPECT_EQ(hear("[[:db/retractEntity [:items/id 900]]]"),
            (Heard{{8, {"xitems 900"}}, {304, {"-lists 8", "xitems 900"}}}));
  EXPECT_EQ(hear(R"([{:lists/id 8 :lists/title "b"}])"), (Heard{{8, {"~lists 8"}}}));
  EXPECT_EQ(hear("[{:posts/id 1} {:lists/id 900} {:members/id 1}]"), Heard());
  interests_.remove(*views_[8]);
  interests_.remove(*views_[304]);
  EXPECT_EQ(hear("[{:items/id 8 :items/rank 55}]"), Heard());
}

TEST_F(Views, UsersOfOneShapeAreToldApartByTheRuleOfItsParents) {
  must(rig_.enable("lists", kMembersOnly));
  fill(200, R"({{:db/id "{0}" :lists/id {0}}} {{:items/id {0} :items/list "{0}"}}
               {{:members/id {0} :members/list "{0}" :members/who {0}}})");
  for (int who = 0; who < 200; ++who) EXPECT_EQ(count_rows(follow(shape_of("items"), who)), 2U);
  EXPECT_EQ(hear("[{:items/id 900 :items/list [:lists/id 7]}]"), (Heard{{7, {"+items 900"}}}));
  EXPECT_EQ(hear("[{:members/id 7 :members/who 9}]"),
            (Heard{{7, {"-items 7", "-items 900", "-lists 7"}},
                   {9, {"+items 7", "+items 900", "+lists 7"}}}));
  EXPECT_EQ(hear("[{:items/id 901}]").size(), 200U);
}

TEST_F(Views, AnEntityThatLosesItsKeyGrantsNothing) {
  must(rig_.enable("lists", kMembersOnly));
  fill(1, R"({{:db/id "a" :lists/id 1}} {{:members/id 1 :members/list "a" :members/who 0}})");
  follow(shape_of("lists"));
  EXPECT_EQ(hear("[[:db/retract [:members/id 1] :members/id]]"), (Heard{{0, {"-lists 1"}}}));
}

TEST_F(Views, AViewLooksOnlyAtItsOwnPartOfALargeCommit) {
  follow(shape_of("items", "this.rank = 4321"));
  follow(shape_of("items"));
  std::string forms;
  for (int i = 0; i < 5000; ++i) forms += fmt::format("{{:items/id {0} :items/rank {0}}}", i);
  EXPECT_EQ(hear("[" + forms + "]"), (Heard{{0, {"+items 4321"}}, {1, {"over budget"}}}));
}

TEST_F(Views, TheBudgetCountsTermsAndBytes) {
  std::string terms = "this.title LIKE '%x%'";
  for (int i = 0; i < 300; ++i) terms += fmt::format(" OR this.title LIKE '%x{}%'", i);
  follow(shape_of("lists", terms));
  follow(shape_of("lists", "this.title LIKE '%a%'"));
  EXPECT_EQ(hear(R"([{:lists/id 1 :lists/title "a"}])"),
            (Heard{{0, {"over budget"}}, {1, {"+lists 1"}}}));
  EXPECT_EQ(hear(R"([{:lists/id 2 :lists/title ")" + std::string(50'000, 'a') + R"("}])"),
            (Heard{{1, {"over budget"}}}));
}

TEST_F(Views, TheBudgetCountsSubqueries) {
  must(rig_.enable("lists", "EXISTS (SELECT 1 FROM members m WHERE m.who + 1 = auth.who)"));
  fill(1000, "{{:members/id {0} :members/who 5}}");
  follow(shape_of("lists"));
  EXPECT_EQ(hear("[{:members/id 1 :members/who 6}]"), (Heard{{0, {"over budget"}}}));
}

TEST_F(Views, RowsThatFallInTooManyRangesToRouteAllArrive) {
  for (int i = 0; i < 300; ++i) follow(shape_of("items", fmt::format("this.rank >= {}", -i)));
  follow(shape_of("items", "this.rank >= 999"));
  std::string forms;
  for (int i = 0; i < 1000; ++i) forms += fmt::format("{{:items/id {0} :items/rank {0}}}", i);
  EXPECT_EQ(count_moves("[" + forms + "]"), 300'001U);
}

TEST_F(Views, CostlyConstantsAreRefused) {
  const std::string term = "this.rank = 1e1900 / 7e900";
  std::string terms = term;
  for (int i = 0; i < 200; ++i) terms += " OR " + term;
  EXPECT_FALSE(check_shape(*rig_.stage().layout, shape_of("items", term), {}));
  const auto fault = check_shape(*rig_.stage().layout, shape_of("items", terms), {});
  EXPECT_TRUE(fault.value_or(ShapeFault()).message.contains("too long"));
}

TEST_F(Views, ManyRowsForOneViewAllArrive) {
  follow(shape_of("items", "this.rank >= 10"));
  std::string forms;
  for (int i = 0; i < 5000; ++i) forms += fmt::format("{{:items/id {0} :items/rank {0}}}", i);
  EXPECT_EQ(count_moves("[" + forms + "]"), 4990U);
}

TEST_F(Views, RowsCountOnceHoweverManyShapesSelectThem) {
  fill(30, "{{:items/id {0} :items/rank {0}}}");
  const auto too_large = [&](std::vector<v1::DeviceShape> shapes, std::size_t most) {
    return must(is_too_large(rig_.stage(), {std::move(shapes)}, most, {}, {}));
  };
  const v1::DeviceShape all = shape_of("items");
  EXPECT_TRUE(too_large({all}, 29));
  EXPECT_FALSE(too_large({all, all}, 30));
  const std::vector halves = {shape_of("items", "this.rank < 15"),
                              shape_of("items", "this.rank >= 15")};
  EXPECT_TRUE(too_large(halves, 29));
  EXPECT_FALSE(too_large(halves, 30));
}

TEST_F(Views, UnlistedColumnsShowNothing) {
  fill(3, "{{:items/id {0}}}");
  const T start = rig_.db().basis();
  follow(shape_of("items"));
  EXPECT_EQ(count_moves(R"([{:items/id 1 :items/secret "a"}])"), 0U);
  EXPECT_EQ(resume(start, shape_of("items")), Lines());

  must(rig_.enable("items"));
  EXPECT_EQ(resume(start, shape_of("items")), Lines{"~items 1"});
  const T listed = rig_.db().basis();
  must(rig_.enable("items", "true", {}, {"list"}));
  must(rig_.transact(R"([{:items/id 2 :items/secret "b"}])"));
  EXPECT_EQ(resume(listed, shape_of("items")), Lines{"~items 1"});
  EXPECT_EQ(resume(listed, shape_of("items", "this.secret = 'b'")), Lines());
}

TEST_F(Views, ANewKeyChangesTheCellsThatShowIt) {
  must(rig_.transact(R"([{:db/id "a" :lists/id 1} {:items/id 1 :items/list "a"}
                         {:items/id 2 :items/also ["a"]} {:items/id 3}])"));
  const T start = rig_.db().basis();
  follow(shape_of("items"));
  follow(shape_of("items", "this.list = 2"));
  const Lines renamed = {"+lists 2", "xlists 1", "~items 1", "~items 2"};
  EXPECT_EQ(hear("[[:db/add [:lists/id 1] :lists/id 2]]"),
            (Heard{{0, renamed}, {1, {"+items 1", "+lists 2"}}}));
  EXPECT_EQ(resume(start, shape_of("items")), renamed);
}

TEST_F(Views, ACycleIsReadableAndDoesNotHoldItself) {
  must(rig_.transact(R"([{:db/id "a" :posts/id 1 :posts/reply "b"}
                         {:db/id "b" :posts/id 2 :posts/reply "a"}])"));
  follow(shape_of("posts", "this.id = 3"));
  const Lines all = {"+posts 1", "+posts 2", "+posts 3"};
  EXPECT_EQ(hear("[{:posts/id 3 :posts/reply [:posts/id 1]}]"), (Heard{{0, all}}));
  EXPECT_EQ(hear("[{:posts/id 2 :posts/hidden true}]"),
            (Heard{{0, {"-posts 1", "-posts 2", "-posts 3"}}}));
  EXPECT_EQ(hear("[{:posts/id 2 :posts/hidden false}]"), (Heard{{0, all}}));
  EXPECT_EQ(hear("[[:db/retract [:posts/id 3] :posts/reply]]"),
            (Heard{{0, {"-posts 1", "-posts 2", "~posts 3"}}}));
}

TEST_F(Views, ASelfReferenceIncludesChildren) {
  must(rig_.transact(R"([{:db/id "a" :posts/id 1} {:db/id "b" :posts/id 2 :posts/reply "a"}
                         {:posts/id 3 :posts/reply "a"}])"));
  follow(including(shape_of("posts", "this.id = 2"), "reply", shape_of("posts")));
  EXPECT_EQ(count_rows(*views_[0]), 2U);
  EXPECT_EQ(hear("[{:posts/id 4 :posts/reply [:posts/id 2]}]"), (Heard{{0, {"+posts 4"}}}));
  EXPECT_EQ(hear("[{:posts/id 5 :posts/reply [:posts/id 4]}]"), Heard());
}

TEST_F(Views, AChainMayBeVeryDeep) {
  constexpr int kDepth = 100'000;
  std::string forms = R"([{:db/id "0" :posts/id 0})";
  for (int i = 1; i < kDepth; ++i) {
    forms += fmt::format(R"({{:db/id "{0}" :posts/id {0} :posts/reply "{1}"}})", i, i - 1);
  }
  must(rig_.transact(forms + "]"));
  EXPECT_EQ(count_rows(follow(shape_of("posts", "this.id >= 99999"))), kDepth);
  EXPECT_EQ(hear("[{:posts/id 100000 :posts/reply [:posts/id 99999]}]"),
            (Heard{{0, {"+posts 100000"}}}));
  EXPECT_EQ(hear("[{:posts/id 500 :posts/hidden false}]"), (Heard{{0, {"~posts 500"}}}));
  EXPECT_EQ(count_moves("[{:posts/id 0 :posts/hidden true}]"), kDepth + 1);
  EXPECT_EQ(count_rows(*views_[0]), 0U);
}

TEST_F(Views, WhatOnceKeptRowsOutIsNotRememberedForEver) {
  must(rig_.enable("lists", "this.title = 'open'"));
  fill(5000, "{{:lists/id {0}}}");
  follow(shape_of("items"));
  std::string forms;
  for (int i = 0; i < 5000; ++i) {
    forms += fmt::format("{{:items/id {0} :items/list [:lists/id {0}]}}", i);
  }
  EXPECT_EQ(hear("[" + forms + "]", SIZE_MAX), (Heard{{0, {"over budget"}}}));
  follow(shape_of("items"));
  EXPECT_EQ(hear(R"([{:lists/id 9 :lists/title "open"}])"), (Heard{{1, {"+items 9", "+lists 9"}}}));
}

TEST_F(Views, OpeningCanBeCancelled) {
  fill(3, "{{:items/id {0}}}");
  Cancellation stop;
  stop.cancel();
  EXPECT_TRUE(test::fails_with(View::open(rig_.stage(), {{shape_of("items")}, {}}, {}, stop),
                               Code::kCancelled, ""));
}

TEST_F(Views, BadShapesAreRefusedAndSelectNothing) {
  using enum ShapeFault::Kind;
  fill(1, R"({{:db/id "a" :lists/id 0}} {{:items/id 0 :items/list "a"}} {{:posts/id 0}})");
  const auto fault = [&](const v1::DeviceShape& shape) {
    return check_shape(*rig_.stage().layout, shape, {});
  };
  const auto refuses = [&](const v1::DeviceShape& shape, ShapeFault::Kind kind) {
    const auto found = fault(shape);
    return found && found->kind == kind && count_rows(follow(shape)) == 0;
  };
  const v1::DeviceShape both = including(shape_of("lists"), "list", shape_of("items"));
  EXPECT_FALSE(fault(both));
  EXPECT_FALSE(fault(shape_of("varve_refusals")));
  EXPECT_TRUE(refuses(shape_of("members"), kTable));
  EXPECT_TRUE(refuses(shape_of("items", "this.rank +"), kWhere));
  EXPECT_TRUE(refuses(shape_of("items", "this.secret IS NULL"), kWhere));
  EXPECT_FALSE(fault(shape_of("items", "this.nothing = 1"))->message.contains("secret"));
  EXPECT_TRUE(refuses(including(both, "list", shape_of("items")), kInclude));
  EXPECT_TRUE(refuses(including(shape_of("lists"), "list", shape_of("members")), kInclude));
  EXPECT_TRUE(refuses(including(shape_of("lists"), "rank", shape_of("items")), kInclude));
  EXPECT_TRUE(refuses(including(shape_of("lists"), "also", shape_of("items")), kInclude));

  v1::DeviceShape deep = shape_of("posts");
  for (int depth = 1; depth < 16; ++depth) deep = including(shape_of("posts"), "reply", deep);
  EXPECT_FALSE(fault(deep));
  EXPECT_TRUE(refuses(including(shape_of("posts"), "reply", deep), kInclude));
}

TEST_F(Views, SelectionsDifferOnlyByClaimsThatTheirRulesRead) {
  must(rig_.enable("lists", kMembersOnly));
  const auto key = [&](std::vector<v1::DeviceShape> shapes, const char* who, const char* other) {
    return selection_key(*rig_.stage().layout, {std::move(shapes), {{"who", who}, {"x", other}}});
  };
  const v1::DeviceShape items = shape_of("items");
  const v1::DeviceShape posts = shape_of("posts");
  EXPECT_EQ(key({posts}, "1", "1"), key({posts}, "2", "2"));
  EXPECT_EQ(key({items, posts}, "1", "1"), key({posts, items, posts}, "1", "2"));
  EXPECT_NE(key({items}, "1", "1"), key({items}, "2", "1"));
  EXPECT_NE(key({items}, "1", "1"), key({shape_of("items", "this.rank = 1")}, "1", "1"));
}

TEST(ViewIntervals, AgreeWithAList) {
  struct Interval {
    std::int64_t low, high;
    std::uint64_t number;
  };
  std::mt19937_64 random(1);
  const auto below = [&](std::uint64_t n) { return static_cast<std::int64_t>(random() % n); };
  shapes::Intervals intervals;
  std::map<std::uint64_t, Interval> list;
  for (std::uint64_t owner = 0; owner < 1500; ++owner) {
    const std::int64_t low = below(100);
    const std::int64_t high = low + below(20);
    list[owner] = {low, high,
                   intervals.add(ValueView::integer(low), ValueView::integer(high), owner)};
    if (const auto gone = list.find(random() % (owner + 1)); gone != list.end()) {
      intervals.remove(ValueView::integer(gone->second.low), gone->second.number);
      list.erase(gone);
    }
    const std::int64_t value = below(120);
    std::vector<std::uint64_t> expected;
    for (const auto& [id, each] : list) {
      if (each.low <= value && value <= each.high) expected.push_back(id);
    }
    std::vector<std::uint64_t> found;
    intervals.find(ValueView::integer(value), found);
    std::ranges::sort(found);
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace varve::sync::views_test
