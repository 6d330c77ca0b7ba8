#pragma once

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "edn/form.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::edn {

inline std::ostream& operator<<(std::ostream& out, const Form& form) { return out << print(form); }

// Seeded forms of every kind, rich in the characters and numbers that trouble codecs.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }

  Form form(int depth = 4) {
    if (depth == 0 || below(3) == 0) return scalar();
    constexpr std::array kMakers = {Form::list, Form::vector, Form::set, Form::map};
    const std::size_t kind = below(kMakers.size() + 1);
    if (kind == kMakers.size()) return Form::tagged("my/tag", form(depth - 1));
    while (true) {
      std::vector<Form> items(2 * below(3) + (kMakers[kind] == Form::map ? 0 : below(2)));
      for (Form& item : items) item = form(depth - 1);
      Form made = kMakers[kind](std::move(items));
      if (find_duplicate(made) == nullptr) return made;
    }
  }

  // `bytes` with a few of them changed, added or removed.
  std::string mutated(std::string bytes) {
    constexpr std::string_view kSyntax = "\"\\#_:;{}[]()' \n0-.eNM";
    for (std::size_t edits = 1 + below(3); edits > 0; --edits) {
      const char c = below(2) == 0 ? kSyntax[below(kSyntax.size())] : static_cast<char>(random_());
      bytes.replace(below(bytes.size() + 1), below(2), below(2), c);
    }
    return bytes;
  }

 private:
  std::int64_t word() { return static_cast<std::int64_t>(random_()) >> below(64); }

  std::string text() {
    constexpr std::array<std::string_view, 24> kParts = {
        "a",  "b",  "nil", "/", "7", "-", ".", ":",  "#",  "_",    " ",       "\n",
        "\"", "\\", ";",   "]", "{", "'", "é", "湖", "🌊", "\x7f", {"\0", 1}, kByteOrderMark};
    std::string made;
    for (std::size_t parts = below(5); parts > 0; --parts) made += kParts[below(kParts.size())];
    return made;
  }

  Form scalar() {
    switch (below(10)) {
      case 0:
        return below(2) == 0 ? Form() : Form::boolean(below(2) == 0);
      case 1:
        return Form::integer(word());
      case 2:
        return Form::real(std::bit_cast<double>(random_()));
      case 3:
        return Form::real(static_cast<double>(word()) / 1000);
      case 4:
        return Form::keyword(text());
      case 5:
        return Form::symbol(text());
      case 6:
        return Form::tagged("inst", Form::integer(word()));
      case 7:
        return Form::tagged("uuid", Form::string(fmt::format("{:016x}{:016x}", random_(), 7)));
      case 8:
        return Form::tagged(below(2) == 0 ? "bigint" : "bigdec",
                            Form::string(std::to_string(word())));
      default:
        return Form::string(text());
    }
  }

  std::mt19937_64 random_;
};

}  // namespace varve::edn
