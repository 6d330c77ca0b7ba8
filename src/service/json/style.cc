#include "service/json/style.h"

#include <cmath>

#include "edn/text.h"
#include "service/json/scalars.h"

namespace varve::service {
namespace {

using edn::Form;
using edn::Kind;

constexpr std::int64_t kLargestSafeLong = (std::int64_t{1} << 53) - 1;

Form with_json_tag(const std::string& tag, Form form) {
  return Form::map({Form::string('#' + tag), std::move(form)});
}

Form restyled(const Form& form, bool tags) {
  if (form.is(Kind::kLong)) {
    if (form.as_long() >= -kLargestSafeLong && form.as_long() <= kLargestSafeLong) return form;
    Form digits = Form::string(std::to_string(form.as_long()));
    return tags ? with_json_tag("long", std::move(digits)) : std::move(digits);
  }
  if (tags && form.is_tagged("inst") && !has_four_digit_year(form.inner().as_long())) {
    return with_json_tag("edn", Form::string(edn::print(form)));
  }
  if (form.is(Kind::kTagged)) return tags ? with_json_tag(form.text(), form) : form;
  if (tags && form.is(Kind::kKeyword)) return with_json_tag("keyword", form);
  if (tags && form.is(Kind::kDouble) && !std::isfinite(form.as_double())) {
    return with_json_tag("double", form);
  }
  if (form.items().empty()) return form;
  const bool is_map = form.is(Kind::kMap);
  std::vector<Form> items;
  items.reserve(form.items().size());
  for (const Form& item : form.items()) {
    items.push_back(is_map && items.size() % 2 == 0 ? item : restyled(item, tags));
  }
  return is_map ? Form::map(std::move(items)) : Form::vector(std::move(items));
}

}  // namespace

Form in_style(Form form, JsonStyle style) {
  return style == JsonStyle::kPlain ? std::move(form) : restyled(form, style == JsonStyle::kTagged);
}

}  // namespace varve::service
