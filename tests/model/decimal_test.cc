#include "model/decimal.h"

#include <gtest/gtest.h>

#include <random>

#include "support/expect.h"

namespace varve {
namespace {

using test::fails_with;
using test::must;

Decimal number(std::string_view text) { return must(Decimal::parse(text)); }
std::string text_of(const Result<Decimal>& result) { return must(result).to_string(); }

// Around the sizes where the representation changes: a word, 128 bits, a one-byte exponent.
Decimal any_decimal(std::mt19937_64& random) {
  std::string text = random() % 2 == 0 ? "-0" : "0";
  const std::uint64_t base = random() % 2 == 0 ? 2 : 10;
  for (std::uint64_t digits = random() % (random() % 2 == 0 ? 4 : 80); digits > 0; --digits) {
    text += static_cast<char>('0' + random() % base);
  }
  const auto span = static_cast<std::int64_t>(random() % 2 == 0 ? 3 : 300);
  return number(fmt::format("{}e{}", text, std::uniform_int_distribution(-span, span)(random)));
}

TEST(Decimal, KeepsItsScale) {
  for (const auto& [text, plain] : {std::pair{"1.50", "1.50"},
                                    {"-0.00", "0.00"},
                                    {"010", "10"},
                                    {"+.5", "0.5"},
                                    {"1.5e3", "1500"},
                                    {"-15E-3", "-0.015"}}) {
    EXPECT_EQ(number(text).to_string(), plain);
  }
  EXPECT_EQ(number("1.5"), number("1.50"));
  EXPECT_TRUE(number("1.5").to_bigdec() < number("1.50").to_bigdec());
}

TEST(Decimal, RefusesWhatIsMalformedOrHuge) {
  for (const auto* text : {"", ".", "-", "1e", "1.2.3", "1,5", " 1", "0x10", "1e+-2"}) {
    EXPECT_TRUE(fails_with(Decimal::parse(text), Code::kInvalid, "not a decimal number")) << text;
  }
  for (const auto* text : {"1e2000", "1e-2001", "1e99999999999"}) {
    EXPECT_TRUE(fails_with(Decimal::parse(text), Code::kInvalid, "2000 digits")) << text;
  }
  EXPECT_TRUE(fails_with(number("1e1999").times(number("10")), Code::kInvalid, "2000 digits"));
  EXPECT_TRUE(fails_with(number("1").divided_by(number("0.0")), Code::kInvalid, "by zero"));
  EXPECT_TRUE(fails_with(number("1").quotient(Decimal()), Code::kInvalid, "by zero"));
  EXPECT_TRUE(fails_with(number("1").remainder(Decimal()), Code::kInvalid, "by zero"));
}

TEST(Decimal, CalculatesExactly) {
  EXPECT_EQ(text_of(number("0.1").plus(number("0.20"))), "0.30");
  EXPECT_EQ(text_of(number("1.10").times(number("-1.1"))), "-1.210");
  EXPECT_EQ(text_of(number("170141183460469231731687303715884105727").plus(number("1"))),
            "170141183460469231731687303715884105728");
  EXPECT_EQ(text_of(number("18446744073709551616").times(number("-18446744073709551616"))),
            "-340282366920938463463374607431768211456");
  EXPECT_EQ(text_of(number("-7.5").quotient(number("2"))), "-3");
  EXPECT_EQ(text_of(number("-7.5").remainder(number("2"))), "-1.5");
}

TEST(Decimal, DividesTo34DigitsRoundingHalfToEven) {
  EXPECT_EQ(text_of(number("1.00").divided_by(number("4"))), "0.25");
  EXPECT_EQ(text_of(number("6.00").divided_by(number("2"))), "3.00");
  EXPECT_EQ(text_of(number("0").divided_by(number("-7"))), "0");
  EXPECT_EQ(text_of(number("-2").divided_by(number("3"))), "-0." + std::string(33, '6') + "7");
  const std::string ones(33, '1');
  EXPECT_EQ(text_of(number(ones + "25").divided_by(number("10"))), ones + "2");
  EXPECT_EQ(text_of(number(ones + "35").divided_by(number("10"))), ones + "4");
}

TEST(Decimal, ConvertsToMachineNumbers) {
  EXPECT_EQ(number("-9223372036854775808.00").to_long(), INT64_MIN);
  EXPECT_EQ(number("9223372036854775808").to_long(), std::nullopt);
  EXPECT_EQ(number("1.5").to_long(), std::nullopt);
  EXPECT_EQ(number("0.1").to_double(), 0.1);
  EXPECT_EQ(number("-1e400").to_double(), -HUGE_VAL);
  EXPECT_EQ(number("1e-400").to_double(), 0.0);
  EXPECT_EQ(Decimal::of(number("-12.9").to_bigint()).to_string(), "-12");
}

TEST(Decimal, StoredTextReadsBackAndSortsByNumber) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const Decimal x = any_decimal(random);
    const Decimal y = any_decimal(random);
    ASSERT_EQ(Decimal::of(x.to_bigdec()).to_string(), x.to_string());
    if (const int sign = must(x.minus(y)).sign(); sign != 0) {
      ASSERT_EQ(x < y, sign < 0);
      ASSERT_EQ(x.to_bigdec() < y.to_bigdec(), sign < 0) << x.to_string() << " " << y.to_string();
    }
  }
}

TEST(Decimal, OperationsUndoEachOther) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 5000; ++i) {
    const Decimal x = any_decimal(random);
    const Decimal y = any_decimal(random);
    SCOPED_TRACE(x.to_string() + " " + y.to_string());
    ASSERT_EQ(must(must(x.plus(y)).minus(y)), x);
    if (y.sign() == 0) continue;
    ASSERT_EQ(must(must(must(x.quotient(y)).times(y)).plus(must(x.remainder(y)))), x);
    const Decimal short_one(static_cast<std::int64_t>(random()));
    ASSERT_EQ(must(must(short_one.times(y)).divided_by(y)), short_one);
  }
}

}  // namespace
}  // namespace varve
