#include "model/row_codec.h"

#include <random>

#include "edn/text.h"
#include "model/convert.h"
#include "model/decimal.h"
#include "model/tuple.h"
#include "support/expect.h"

namespace varve {
namespace {

using namespace std::string_view_literals;

RowBatch batch_of(std::string_view columns) {
  RowBatch rows;
  const edn::Form forms = test::must(edn::read(columns));
  for (const edn::Form& column : forms.items()) {
    RowBatch::Field& field = rows.fields.emplace_back("t/" + std::to_string(rows.fields.size()));
    for (const edn::Form& cell : column.items()) field.cells.push_back(test::must(to_value(cell)));
  }
  return rows;
}

std::string encoded_cell(ValueView cell) {
  RowBatch rows{.fields = {{"t/x"}}};
  rows.fields[0].cells.push_back(cell);
  return encode_rows(rows);
}

constexpr std::string_view kEveryType = R"([
  [9223372036854775807 -9223372036854775808 0] [true nil false] [##NaN -0.0 ##-Inf]
  ["" "naïve \u0000" nil] [:a/b :c :c] [#inst 0 #inst -5 #eid 7] [nil nil nil]
  [#uuid "00000000-0000-0000-0000-0000000000ff" #bytes "00ff" #bytes ""]
  [0.00M -1.50M 1e-300M] [0N -100N 123456789012345678901234567890123456789012345678901N]
  [[] [nil "a\u0000" [1 [2.5M]]] [true 1.5]]])";

TEST(RowCodec, KeepsEveryCell) {
  RowBatch rows = batch_of(kEveryType);
  rows.deletes = true;
  const RowBatch back = test::must(decode_rows(encode_rows(rows)));
  EXPECT_TRUE(back.deletes);
  ASSERT_EQ(back.fields.size(), rows.fields.size());
  ASSERT_EQ(back.size(), 3U);
  for (std::size_t i = 0; i < rows.fields.size(); ++i) {
    EXPECT_EQ(back.fields[i].attribute, rows.fields[i].attribute);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      EXPECT_TRUE(back.fields[i].cells[row] == rows.fields[i].cells[row]) << i << " " << row;
    }
  }
  EXPECT_EQ(test::must(decode_rows(encode_rows(batch_of("[[] []]")))).fields.size(), 2U);
}

TEST(RowCodec, RefusesIllFormedValuesAloneAndInTuples) {
  using enum ValueType;
  for (const ValueView bad :
       {ValueView(kBoolean, 2), ValueView(kRef, -1), ValueView(kString, "\xc3"),
        ValueView(kKeyword, "\xed\xa0\x80"), ValueView(kUuid, "short"), ValueView(kBigdec, ""),
        ValueView(kBigint, "\x80\x01"sv), ValueView(kTuple, "\x03\x01"), ValueView(kTuple, "\x0f"),
        ValueView::top()}) {
    EXPECT_TRUE(test::fails_with(decode_rows(encoded_cell(bad)), Code::kInvalid, ":t/x, row 1"));
    EXPECT_FALSE(decode_rows(encoded_cell(make_tuple_value(std::array{bad}))));
  }
  const ValueView other_nan(kDouble, 0x7ff8'0000'0000'0001);
  EXPECT_TRUE(test::must(decode_rows(encoded_cell(other_nan))).fields[0].cells[0] ==
              ValueView::real(NAN));
  EXPECT_FALSE(decode_rows(encoded_cell(make_tuple_value(std::array{other_nan}))));
  EXPECT_FALSE(decode_rows(encoded_cell({kTuple, "\x08open"})));
}

TEST(RowCodec, TakesTuplesAsDeepAsAnySettingAllows) {
  const auto decodes = [](std::size_t depth) {
    const std::string inside = std::string(depth - 1, '\x0d') + std::string(depth - 1, '\0');
    return decode_rows(encoded_cell({ValueType::kTuple, inside})).has_value();
  };
  EXPECT_TRUE(decodes(kDeepestNesting));
  EXPECT_FALSE(decodes(2 * kDeepestNesting));
}

TEST(RowCodec, RefusesBrokenFrames) {
  const std::string whole = encode_rows(batch_of(kEveryType));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(decode_rows(whole.substr(0, size))) << size;
  }
  EXPECT_FALSE(decode_rows(whole + 'x'));
  EXPECT_TRUE(test::fails_with(decode_rows('\2' + whole.substr(1)), Code::kUnsupported, "format"));
  EXPECT_TRUE(test::fails_with(decode_rows(encode_rows(batch_of("[[1] [1 2]]"))), Code::kInvalid,
                               "length"));
}

// Two spellings of one value would be two keys of an index.
TEST(RowCodec, AcceptsOnlyTheOneSpellingOfEachValueAfterDamage) {
  const std::string whole = encode_rows(batch_of(kEveryType));
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  std::size_t accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    const Result<RowBatch> rows = decode_rows(bytes);
    if (!rows) continue;
    ++accepted;
    for (std::size_t i = rows->fields.size() - 3; i < rows->fields.size(); ++i) {
      for (std::size_t row = 0; row < rows->size(); ++row) {
        const edn::Form form = to_form(rows->fields[i].cells[row]);
        const Value again = test::must(to_value(form));
        ASSERT_EQ(to_form(again), form);
        // A ref comes back as a long, in a tuple too.
        if (again.type() != ValueType::kTuple && again.type() != ValueType::kLong) {
          ASSERT_TRUE(again.view() == rows->fields[i].cells[row]) << round;
        }
      }
    }
  }
  EXPECT_GT(accepted, 1000U);
}

TEST(Decimal, IsCanonicalOnlyIfWritingItAgainGivesTheSameText) {
  std::mt19937 random(2);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  constexpr std::string_view kBytes =
      "\0\1\2\x14\x15\x16\x3e\x7e\x7f\x80\x81\xc1\xc2\xc7\xc8\xeb\xf0\xff"sv;
  std::size_t canonical = 0;
  for (int round = 0; round < 100'000; ++round) {
    std::string text(random() % 5 + 2, '\0');
    for (char& c : text) c = kBytes[random() % kBytes.size()];
    const ValueView value(ValueType::kBigdec, text);
    if (!Decimal::is_canonical(value)) continue;
    ++canonical;
    const Decimal again = test::must(Decimal::parse(Decimal::of(value).to_string()));
    ASSERT_TRUE(again.to_bigdec().view() == value) << round;
  }
  EXPECT_GT(canonical, 500U);
  for (const char* text :
       {"1e1999", "-1e-2000", "1e61", "1e62", "1e-64", "1e-65", "0e-240", "10.10"}) {
    EXPECT_TRUE(Decimal::is_canonical(test::must(Decimal::parse(text)).to_bigdec())) << text;
  }
}

}  // namespace
}  // namespace varve
