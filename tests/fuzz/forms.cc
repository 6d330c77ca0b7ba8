// Forms as text and in the composite codec, and rows as bytes.
#include <gtest/gtest.h>

#include "edn/composite.h"
#include "edn/json.h"
#include "edn/splitter.h"
#include "edn/text.h"
#include "fuzz/target.h"
#include "model/convert.h"
#include "model/row_codec.h"
#include "support/expect.h"

namespace varve::fuzz {
namespace {

using test::must;

Inputs sample_forms() {
  return {
      R"([nil true -1 +2.5e3 1N -1.50M ##Inf ##NaN "a\n\u00e9\"" \c \newline :k :a/b sym a/b /])",
      R"({:a #{1 2} "b" (x y) [1] {}} ; a comment)",
      R"(#_ gone #:lake{:name "Alder"} #tag [1])",
      R"([#inst "2026-02-28T23:59:59.999+01:00" #inst 0 #bytes "00ff" #eid 7 #tx 3])",
      R"([#uuid "123e4567-e89b-12d3-a456-426614174000" #keyword "a b" #bigdec "1e-40"])",
      R"([9223372036854775807 170141183460469231731687303715884105728N "same" "same" :same])"};
}

void expect_value_survives(const edn::Form& form) {
  const Result<Value> value = to_value(form);
  // A ref is shown as a long, so only the forms can be compared.
  if (value) {
    EXPECT_TRUE(to_form(must(to_value(to_form(*value)))) == to_form(*value)) << edn::print(form);
  }
  for (const edn::Form& item : form.items()) expect_value_survives(item);
}

void expect_form_survives(const edn::Form& form) {
  EXPECT_TRUE(must(edn::decode(edn::encode(form))) == form);
  EXPECT_FALSE(edn::to_json(form).contains('\n'));
  expect_value_survives(form);
}

std::vector<edn::Form> read_in_pieces(std::string_view text) {
  std::vector<edn::Form> forms;
  edn::Splitter splitter;
  for (std::size_t at = 0; at < text.size(); at += 7) {
    splitter.feed(text.substr(at, 7));
    while (const auto piece = splitter.next()) {
      if (Result<edn::Form> form = edn::read(piece->text)) forms.push_back(*std::move(form));
    }
  }
  if (const auto piece = splitter.finish()) {
    if (Result<edn::Form> form = edn::read(piece->text)) forms.push_back(*std::move(form));
  }
  return forms;
}

bool run_edn(std::string_view input) {
  const std::vector<edn::Form> pieces = read_in_pieces(input);
  const Result<std::vector<edn::Form>> forms = edn::read_all(input);
  if (!forms) return false;
  EXPECT_TRUE(pieces == *forms);
  for (const edn::Form& form : *forms) {
    EXPECT_TRUE(must(edn::read(edn::print(form))) == form) << edn::print(form);
    expect_form_survives(form);
  }
  return true;
}

bool run_rows(std::string_view input) {
  const Result<RowBatch> rows = decode_rows(input);
  if (!rows) return false;
  for (const RowBatch::Field& field : rows->fields) {
    EXPECT_EQ(field.cells.size(), rows->size());
    for (std::size_t row = 0; row < std::min<std::size_t>(field.cells.size(), 64); ++row) {
      EXPECT_FALSE(edn::print(to_form(field.cells[row])).empty());
    }
  }
  const std::string bytes = encode_rows(*rows);
  EXPECT_EQ(encode_rows(must(decode_rows(bytes))), bytes);
  return true;
}

bool run_composite(std::string_view input) {
  const Result<edn::Form> form = edn::decode(input);
  if (!form) return run_rows(input);
  EXPECT_FALSE(edn::print(*form).empty());
  expect_form_survives(*form);
  return true;
}

Inputs composite_seeds() {
  Inputs seeds;
  for (const std::string& text : sample_forms()) {
    const Result<std::vector<edn::Form>> forms = edn::read_all(text);
    if (forms) seeds.push_back(edn::encode(edn::Form::vector(*forms)));
  }
  const edn::Form columns = must(edn::read(
      R"([[1 2 nil] ["a" "a" "bc"] [1.5M 2M 1e40M] [[1 "x"] [] nil] [:k :l true] [1N 2.5 #inst 3]
          [#bytes "00" #uuid "123e4567-e89b-12d3-a456-426614174000" #eid 4]])"));
  for (const edn::Form& column : columns.items()) {
    RowBatch rows{.fields = {{.attribute = "lake/name"}}};
    for (const edn::Form& cell : column.items()) {
      rows.fields[0].cells.push_back(must(to_value(cell)));
    }
    seeds.push_back(encode_rows(rows));
  }
  return seeds;
}

}  // namespace

const Target kEdn = {"edn", run_edn, sample_forms};
const Target kComposite = {"composite", run_composite, composite_seeds};

}  // namespace varve::fuzz
