#include "query/syntax/pull_pattern.h"

#include <algorithm>
#include <set>

#include "db/resolve.h"
#include "query/data/budget.h"
#include "query/syntax/forms.h"

namespace varve::query {
namespace {

using edn::Form;
using edn::Kind;

// Patterns that came as JSON have strings for symbols.
bool spells(const Form& form, std::string_view word) {
  return (form.is(Kind::kSymbol) || form.is(Kind::kString) || form.is(Kind::kKeyword)) &&
         form.text() == word;
}

Status apply_option(std::string_view option, const Form& name, const Form& value, PullSpec& spec) {
  if (option == "as") {
    spec.key = value;
  } else if (option == "default") {
    spec.fallback = value;
  } else if (option != "limit") {
    return bad_form(name, "is not an option of pull", "use :as, :limit or :default");
  } else if (value.is(Kind::kNil)) {
    spec.limit = SIZE_MAX;
  } else if (value.is(Kind::kLong) && value.as_long() > 0) {
    spec.limit = value.as_long();
  } else {
    return bad_form(value, "is not a limit", "use a positive number, or nil for none");
  }
  return {};
}

class PullParser {
 public:
  PullParser(const Schema& schema, const Limits& limits) : schema_(schema), limits_(limits) {}

  Result<std::unique_ptr<PullPattern>> parse(const Form& form, std::size_t depth) const {
    if (depth >= limits_.max_nesting) return too_deep("pull patterns", limits_, form);
    if (!form.is_sequence()) {
      return bad_form(form, "is not a pull pattern",
                      "write a vector such as [* {:a/ref [:b/name]}]");
    }
    VARVE_TRY(check_length(form.items(), "a pull pattern"));
    auto pattern = std::make_unique<PullPattern>(PullPattern{&form});
    for (const Form& item : form.items()) {
      if (spells(item, "*")) {
        pattern->wildcard = true;
      } else if (item.is(Kind::kMap)) {
        for (Forms rest = item.items(); !rest.empty(); rest = rest.subspan(2)) {
          VARVE_ASSIGN(PullSpec spec, parse_join(rest[0], rest[1], depth));
          pattern->specs.push_back(std::move(spec));
        }
      } else {
        VARVE_ASSIGN(PullSpec spec, parse_spec(item));
        pattern->specs.push_back(std::move(spec));
      }
    }
    drop_repeated_keys(pattern->specs);
    for (const PullSpec& spec : pattern->specs)
      pattern->key_bytes += form_bytes(spec.key) - sizeof(Form);
    return pattern;
  }

 private:
  // Of two with one key, the later counts.
  static void drop_repeated_keys(std::vector<PullSpec>& specs) {
    std::set<Form> keys;
    std::ranges::reverse(specs);
    std::erase_if(specs, [&](const PullSpec& spec) { return !keys.insert(spec.key).second; });
    std::ranges::reverse(specs);
  }

  [[nodiscard]] Result<PullSpec> parse_attribute(const Form& form) const {
    if (!form.is(Kind::kKeyword)) return bad_form(form, "is not an attribute to pull");
    PullSpec spec{.key = form};
    if (form.is_keyword("db/id")) return spec;
    const std::optional<std::string> forward = forward_ident(form.text());
    spec.reverse = forward && schema_.attribute(form.text()) == nullptr;
    const std::string& name = spec.reverse ? *forward : form.text();
    VARVE_ASSIGN(spec.attribute, placed(resolve_attribute(schema_, Form::keyword(name)), form));
    if (spec.reverse && spec.attribute->type != ValueType::kRef) {
      return bad_form(form, "reverses an attribute that is not a ref");
    }
    return spec;
  }

  // :a, [:a :as k :limit n :default v], or the older (limit :a n) and (default :a v).
  [[nodiscard]] Result<PullSpec> parse_spec(const Form& form) const {
    const Forms items = form.items();
    if (!form.is_sequence() || items.empty()) return parse_attribute(form);
    if (items.size() == 3 && !items[0].is(Kind::kKeyword)) {
      VARVE_ASSIGN(PullSpec spec, parse_spec(items[1]));
      VARVE_TRY(apply_option(items[0].text(), items[0], items[2], spec));
      return spec;
    }
    if (items.size() % 2 == 0) return bad_form(form, "has an option without a value");
    VARVE_ASSIGN(PullSpec spec, parse_attribute(items[0]));
    for (std::size_t i = 1; i < items.size(); i += 2) {
      VARVE_TRY(apply_option(items[i].text(), items[i], items[i + 1], spec));
    }
    return spec;
  }

  [[nodiscard]] Result<PullSpec> parse_join(const Form& key, const Form& value,
                                            std::size_t depth) const {
    VARVE_ASSIGN(PullSpec spec, parse_spec(key));
    if (spec.attribute == nullptr || spec.attribute->type != ValueType::kRef) {
      return bad_form(key, "is not a ref, so nothing can be pulled through it");
    }
    if (spells(value, "...")) {
      spec.recursion = SIZE_MAX;
    } else if (value.is(Kind::kLong) && value.as_long() >= 0) {
      spec.recursion = value.as_long();
    } else {
      VARVE_ASSIGN(spec.nested, parse(value, depth + 1));
    }
    return spec;
  }

  const Schema& schema_;
  const Limits& limits_;
};

}  // namespace

Result<std::unique_ptr<PullPattern>> parse_pull_pattern(const Db& db, const Form& form,
                                                        const Limits& limits) {
  if (db.is_history()) {
    return bad_form(form, "cannot be pulled from a history view",
                    "pull from the present or from an as-of view");
  }
  return PullParser(db.schema(), limits).parse(form, 0);
}

}  // namespace varve::query
