#include "varve/data.h"

#include "api/access.h"
#include "edn/composite.h"
#include "edn/json.h"
#include "edn/text.h"

namespace varve::inline v1 {
namespace {

using edn::Form;

std::string_view without_colon(std::string_view name) {
  return name.substr(name.starts_with(':') ? 1 : 0);
}

std::span<const Form> items_of(const Form& form) {
  return form.is_sequence() || form.is(edn::Kind::kSet) ? form.items() : std::span<const Form>();
}

template <typename V>
std::optional<V> only_if(bool condition, V value) {
  return condition ? std::optional(value) : std::nullopt;
}

}  // namespace

Data DataAccess::wrap(Form form) {
  Data data;
  data.form_ = std::make_shared<const Form>(std::move(form));
  return data;
}

const Form& DataAccess::form(const Data& data) {
  static const Form nil;
  return data.form_ ? *static_cast<const Form*>(data.form_.get()) : nil;
}

Data DataAccess::part(const Data& whole, const Form& form) {
  Data data;
  data.form_ = {whole.form_, &form};
  return data;
}

service::Source DataAccess::source(const Data& data, std::string origin) {
  return {.bytes = edn::encode(form(data)), .composite = true, .origin = std::move(origin)};
}

Data::Data(std::string_view text) : Data(DataAccess::wrap(Form::string(std::string(text)))) {}

Data::Data(Instant instant)
    : Data(DataAccess::wrap(
          Form::tagged("inst", Form::integer(instant.time_since_epoch().count())))) {}

Data Data::from_boolean(bool value) { return DataAccess::wrap(Form::boolean(value)); }
Data Data::from_long(std::int64_t value) { return DataAccess::wrap(Form::integer(value)); }
Data Data::from_double(double value) { return DataAccess::wrap(Form::real(value)); }

Data Data::keyword(std::string_view name) {
  return DataAccess::wrap(Form::keyword(std::string(without_colon(name))));
}

Data Data::vector(const std::vector<Data>& items) {
  std::vector<Form> forms;
  forms.reserve(items.size());
  for (const Data& item : items) forms.push_back(DataAccess::form(item));
  return DataAccess::wrap(Form::vector(std::move(forms)));
}

Data Data::map(const std::vector<std::pair<std::string_view, Data>>& entries) {
  std::vector<Form> forms;
  forms.reserve(2 * entries.size());
  for (const auto& [name, value] : entries) {
    forms.push_back(Form::keyword(std::string(without_colon(name))));
    forms.push_back(DataAccess::form(value));
  }
  return DataAccess::wrap(Form::map(std::move(forms)));
}

Result<Data> Data::parse(std::string_view edn) {
  VARVE_ASSIGN(Form form, edn::read(edn));
  return DataAccess::wrap(std::move(form));
}

Data::Kind Data::kind() const {
  static_assert(std::to_underlying(Kind::kSet) == std::to_underlying(edn::Kind::kSet));
  const Form& form = DataAccess::form(*this);
  if (!form.is(edn::Kind::kTagged)) return static_cast<Kind>(form.kind());
  return as_instant() ? Kind::kInstant : Kind::kTagged;
}

std::optional<bool> Data::as_boolean() const {
  return only_if(kind() == Kind::kBoolean, DataAccess::form(*this).as_boolean());
}

std::optional<std::int64_t> Data::as_long() const {
  return only_if(kind() == Kind::kLong, DataAccess::form(*this).as_long());
}

std::optional<double> Data::as_double() const {
  return only_if(kind() == Kind::kDouble, DataAccess::form(*this).as_double());
}

std::optional<std::string_view> Data::as_string() const {
  return only_if<std::string_view>(kind() == Kind::kString, DataAccess::form(*this).text());
}

std::optional<std::string_view> Data::as_keyword() const {
  return only_if<std::string_view>(kind() == Kind::kKeyword, DataAccess::form(*this).text());
}

std::optional<Instant> Data::as_instant() const {
  const Form& form = DataAccess::form(*this);
  if (!form.is_tagged("inst") || !form.inner().is(edn::Kind::kLong)) return std::nullopt;
  return Instant(std::chrono::milliseconds(form.inner().as_long()));
}

std::string_view Data::tag() const {
  if (kind() != Kind::kTagged) return {};
  return DataAccess::form(*this).text();
}

Data Data::untagged() const {
  return kind() == Kind::kTagged ? DataAccess::part(*this, DataAccess::form(*this).inner()) : *this;
}

std::vector<Data> Data::items() const {
  std::vector<Data> items;
  for (const Form& item : items_of(DataAccess::form(*this))) {
    items.push_back(DataAccess::part(*this, item));
  }
  return items;
}

std::vector<std::pair<Data, Data>> Data::entries() const {
  if (kind() != Kind::kMap) return {};
  const std::span<const Form> forms = DataAccess::form(*this).items();
  std::vector<std::pair<Data, Data>> entries;
  for (std::size_t i = 0; i + 1 < forms.size(); i += 2) {
    entries.emplace_back(DataAccess::part(*this, forms[i]), DataAccess::part(*this, forms[i + 1]));
  }
  return entries;
}

Data Data::operator[](std::size_t index) const {
  const std::span<const Form> forms = items_of(DataAccess::form(*this));
  return index < forms.size() ? DataAccess::part(*this, forms[index]) : Data();
}

Data Data::operator[](std::string_view keyword) const {
  const Form* value = DataAccess::form(*this).find(without_colon(keyword));
  return value == nullptr ? Data() : DataAccess::part(*this, *value);
}

std::string Data::to_edn() const { return edn::print(DataAccess::form(*this)); }
std::string Data::to_json() const { return edn::to_json(DataAccess::form(*this)); }

bool operator==(const Data& a, const Data& b) { return DataAccess::form(a) == DataAccess::form(b); }

}  // namespace varve::inline v1
