#include "edn/form.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace varve::edn {
namespace {

bool is_unordered(const Form& form) { return form.is(Kind::kMap) || form.is(Kind::kSet); }

// The number of items in each entry of a collection.
std::size_t entry_size(const Form& form) { return form.is(Kind::kMap) ? 2 : 1; }

std::strong_ordering compare_doubles(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) <=> std::isnan(b);
  return std::strong_order(a, b);
}

// Compares all but the items.
std::strong_ordering compare_heads(const Form& a, const Form& b) {
  if (a.kind() != b.kind()) return a.kind() <=> b.kind();
  if (a.is(Kind::kDouble)) return compare_doubles(a.as_double(), b.as_double());
  if (a.kind() <= Kind::kLong) return a.as_long() <=> b.as_long();
  return a.text() <=> b.text();
}

// A form with every map and set in it sorted, once, so that nesting does not multiply the work.
struct Sorted {
  const Form* head = nullptr;  // null for an entry of a map
  std::vector<Sorted> items;
};

std::strong_ordering compare_sorted(const Sorted& a, const Sorted& b) {
  if (a.head != nullptr) {
    if (const auto order = compare_heads(*a.head, *b.head); order != 0) return order;
  }
  return std::lexicographical_compare_three_way(a.items.begin(), a.items.end(), b.items.begin(),
                                                b.items.end(), compare_sorted);
}

Sorted sorted(const Form& form) {
  Sorted result{&form};
  for (std::size_t i = 0; i < form.items().size(); ++i) {
    if (form.is(Kind::kMap) && i % 2 == 0) result.items.emplace_back();
    (form.is(Kind::kMap) ? result.items.back() : result).items.push_back(sorted(form.items()[i]));
  }
  if (is_unordered(form)) {
    std::ranges::sort(result.items,
                      [](const Sorted& a, const Sorted& b) { return compare_sorted(a, b) < 0; });
  }
  return result;
}

std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const std::uint64_t product = (std::rotl(a, 23) ^ b) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 29);
}

// Equal for equal forms.
std::uint64_t hash_form(const Form& form) {
  const bool nan = form.is(Kind::kDouble) && std::isnan(form.as_double());
  std::uint64_t hash = mix(std::to_underlying(form.kind()), nan ? 0 : form.as_long());
  hash = mix(hash, std::hash<std::string>{}(form.text()));
  std::uint64_t entry = 1;
  for (std::size_t i = 0; i < form.items().size(); ++i) {
    entry = mix(i % entry_size(form) == 0 ? 1 : entry, hash_form(form.items()[i]));
    hash = is_unordered(form) ? hash + entry : mix(hash, entry);
  }
  return hash;
}

const Form* find_duplicate_by_hash(std::span<const Form> items, std::size_t step) {
  using Hashed = std::pair<std::uint64_t, const Form*>;
  std::vector<Hashed> keys;
  for (std::size_t i = 0; i < items.size(); i += step) {
    keys.emplace_back(hash_form(items[i]), &items[i]);
  }
  const auto compare = [](const Hashed& a, const Hashed& b) {
    return a.first != b.first ? a.first <=> b.first : *a.second <=> *b.second;
  };
  std::ranges::stable_sort(keys, [&](const auto& a, const auto& b) { return compare(a, b) < 0; });
  for (std::size_t i = 1; i < keys.size(); ++i) {
    if (compare(keys[i - 1], keys[i]) == 0) return keys[i].second;
  }
  return nullptr;
}

}  // namespace

Form Form::tagged(std::string tag, Form inner) {
  Form form(Kind::kTagged, std::move(tag));
  form.items_.push_back(std::move(inner));
  return form;
}

const Form* Form::find(std::string_view name) const {
  if (!is(Kind::kMap)) return nullptr;
  for (std::size_t i = 0; i + 1 < items_.size(); i += 2) {
    if (items_[i].is_keyword(name)) return &items_[i + 1];
  }
  return nullptr;
}

std::strong_ordering operator<=>(const Form& a, const Form& b) {
  if (const auto order = compare_heads(a, b); order != 0) return order;
  if (is_unordered(a)) return compare_sorted(sorted(a), sorted(b));
  return std::lexicographical_compare_three_way(a.items_.begin(), a.items_.end(), b.items_.begin(),
                                                b.items_.end());
}

const Form* find_duplicate(const Form& collection) {
  if (!is_unordered(collection)) return nullptr;
  constexpr std::size_t kFewItems = 32;
  const std::span<const Form> items = collection.items();
  const std::size_t step = entry_size(collection);
  if (items.size() > kFewItems) return find_duplicate_by_hash(items, step);
  for (std::size_t i = step; i < items.size(); i += step) {
    if (!items[i].items().empty()) return find_duplicate_by_hash(items, step);
    for (std::size_t j = 0; j < i; j += step) {
      const bool alike = items[i].text() == items[j].text() && items[j].items().empty();
      if (alike && items[i] == items[j]) return &items[i];
    }
  }
  return nullptr;
}

std::string place_of(Location location) {
  if (location.line == 0) return {};
  return fmt::format("line {}, column {}", location.line, location.column);
}

std::size_t form_bytes(const Form& form) {
  std::size_t bytes = sizeof form + form.text().size();
  for (const Form& item : form.items()) bytes += form_bytes(item);
  return bytes;
}

}  // namespace varve::edn
