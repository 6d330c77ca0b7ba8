#include <cmath>

#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"

namespace varve::edn {
namespace {

// Stops soon after `limit` bytes, so that an excerpt of a huge form is cheap.
class Printer {
 public:
  explicit Printer(std::size_t limit) : limit_(limit) {}

  std::string print(const Form& form) && {
    append(form);
    return std::move(out_);
  }

 private:
  void append(const Form& form) {
    switch (form.kind()) {
      case Kind::kNil:
        return word("nil");
      case Kind::kBoolean:
        return word(form.as_boolean() ? "true" : "false");
      case Kind::kLong:
        return word(std::to_string(form.as_long()));
      case Kind::kDouble:
        if (std::isfinite(form.as_double())) return append_double(out_, form.as_double());
        return word("##", non_finite_name(form.as_double()));
      case Kind::kString:
        return quoted("", form.text());
      case Kind::kKeyword:
        return is_keyword_name(form.text()) ? word(":", form.text())
                                            : quoted("#keyword ", form.text());
      case Kind::kSymbol:
        return is_symbol_name(form.text()) ? word(form.text()) : quoted("#symbol ", form.text());
      case Kind::kList:
        return collection("(", form);
      case Kind::kVector:
        return collection("[", form);
      case Kind::kMap:
        return collection("{", form);
      case Kind::kSet:
        return collection("#{", form);
      case Kind::kTagged:
        return tagged(form.text(), form.inner());
    }
  }

  void word(std::string_view first, std::string_view second = {}) {
    out_.append(first.substr(0, limit_)).append(second.substr(0, limit_));
  }

  void quoted(std::string_view prefix, std::string_view text) {
    out_ += prefix;
    append_quoted(out_, text.substr(0, limit_));
  }

  void collection(std::string_view opener, const Form& form) {
    out_ += opener;
    for (const Form& item : form.items()) {
      if (out_.size() > limit_) return;
      if (&item != form.items().data()) out_ += ' ';
      append(item);
    }
    out_ += closer_of(opener.back());
  }

  void tagged(std::string_view tag, const Form& inner) {
    if (tag == "inst" && inner.is(Kind::kLong)) {
      // RFC 3339 has only the years 0 to 9999.
      const std::string text = format_instant(inner.as_long());
      if (parse_instant(text)) return quoted("#inst ", text);
    } else if (inner.is(Kind::kString)) {
      const std::string& text = inner.text();
      if (tag == "bigint" && number_shape(text) == NumberShape::kWhole) return word(text, "N");
      if (tag == "bigdec" && number_shape(text) != NumberShape::kNone) return word(text, "M");
      if (const auto uuid = tag == "uuid" ? parse_uuid(text) : std::nullopt) {
        return quoted("#uuid ", format_uuid(*uuid));
      }
    }
    word("#", tag);
    out_ += ' ';
    append(inner);
  }

  std::string out_;
  std::size_t limit_;
};

}  // namespace

std::string print(const Form& form) { return Printer(std::string::npos).print(form); }

std::string excerpt(const Form& form) {
  constexpr std::size_t kLongest = 120;
  std::string text = Printer(kLongest + 1).print(form);
  if (text.size() <= kLongest) return text;
  text.resize(valid_utf8_prefix(std::string_view(text).substr(0, kLongest)));
  return text + "...";
}

}  // namespace varve::edn
