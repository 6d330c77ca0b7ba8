#include "differential/reference/pull.h"

#include <algorithm>
#include <set>

namespace varve::reference {
namespace {

constexpr int kMaxEntities = 2000;

struct Selection {
  Form attribute;
  Form key;
  Form fallback;
  Form nested;  // a pattern, a depth, `...` or nil
  std::size_t limit = 1000;
};

Selection read_selection(const Form& form) {
  if (form.is(Kind::kKeyword)) return {form, form};
  const auto items = form.items();
  Selection selection = read_selection(items[0]);
  if (form.is(Kind::kMap)) {
    selection.nested = items[1];
    return selection;
  }
  for (std::size_t i = 1; i < items.size(); i += 2) {
    const Form& value = items[i + 1];
    if (items[i].is_keyword("as")) selection.key = value;
    if (items[i].is_keyword("default")) selection.fallback = value;
    if (items[i].is_keyword("limit")) selection.limit = value.as_long();
  }
  return selection;
}

// How the pull came to an entity.
enum class Hop : std::uint8_t { kNested, kRecursion, kComponent };

struct Path {
  std::vector<Id> entities;
  std::multiset<Hop> hops;
};

class Puller {
 public:
  Puller(const Model& model, const FactTable& facts) : model_(model), facts_(facts) {}

  Form entity(const Form& pattern, Id e, Path path) {
    if (++visited_ > kMaxEntities) throw Unanswerable("the pull is too large");
    path.entities.push_back(e);
    Forms entries;
    for (const Selection& selection : selections(pattern)) {
      const Form value = select(selection, pattern, e, path);
      if (!value.is(Kind::kNil)) entries.insert(entries.end(), {selection.key, value});
    }
    return entries.empty() ? Form() : Form::map(entries);
  }

 private:
  [[nodiscard]] std::vector<Selection> selections(const Form& pattern) const {
    std::vector<Selection> all;
    for (const Form& item : pattern.items()) {
      if (!item.is_symbol("*")) all.push_back(read_selection(item));
    }
    if (all.size() == pattern.items().size()) return all;
    Forms wild = {Form::keyword("db/id"), Form::keyword("db/txInstant")};
    for (const Attribute& a : model_.attributes()) wild.push_back(Form::keyword(a.ident));
    for (const Form& key : wild) {
      if (std::ranges::count(all, key, &Selection::attribute) == 0) all.push_back({key, key});
    }
    return all;
  }

  Form select(const Selection& selection, const Form& pattern, Id e, const Path& path) {
    if (selection.attribute.is_keyword("db/id")) return Form::integer(e);
    const std::string forward = forward_name(selection.attribute);
    const bool reverse = !forward.empty();
    const Attribute& a = *model_.attribute(reverse ? forward : selection.attribute.text());
    Forms values = reverse ? facts_.holders(a.id, Form::integer(e)) : facts_.values(e, a.id);
    if (values.empty()) return selection.fallback;

    const bool many = reverse ? !a.component : a.many;
    values.resize(std::min(values.size(), many ? selection.limit : 1));
    for (Form& v : values) {
      if (a.type != "ref") break;
      if (selection.nested.is(Kind::kVector)) {
        v = follow(Hop::kNested, selection.nested, v, path);
      } else if (selection.nested.is(Kind::kNil)) {
        const Form everything = Form::vector({Form::symbol("*")});
        v = a.component && !reverse ? follow(Hop::kComponent, everything, v, path) : id_only(v);
      } else {
        const bool deep_enough =
            selection.nested.is(Kind::kLong) &&
            std::cmp_equal(path.hops.count(Hop::kRecursion), selection.nested.as_long());
        v = deep_enough ? id_only(v) : follow(Hop::kRecursion, pattern, v, path);
      }
    }
    return many ? Form::vector(values) : values[0];
  }

  Form follow(Hop hop, const Form& pattern, const Form& e, Path path) {
    if (hop != Hop::kNested && std::ranges::count(path.entities, e.as_long()) > 0) {
      if (path.hops.count(hop) == path.hops.size()) return id_only(e);
      throw Unanswerable("a cycle through steps of several kinds may end at either");
    }
    path.hops.insert(hop);
    return entity(pattern, e.as_long(), path);
  }

  static Form id_only(const Form& e) { return Form::map({Form::keyword("db/id"), e}); }

  const Model& model_;
  const FactTable& facts_;
  int visited_ = 0;
};

}  // namespace

Form pull(const Model& model, const FactTable& facts, const Form& pattern, Id e) {
  return Puller(model, facts).entity(pattern, e, {});
}

}  // namespace varve::reference
