#include <random>

#include "model/decimal.h"
#include "transfer/files/loaded.h"

namespace varve::test {
namespace {

using Cells = std::vector<std::string>;

std::string one_column(const Cells& cells) {
  std::string text = "v\n";
  for (const std::string& cell : cells) text += "\"" + cell + "\"\n";
  return text;
}

// "long 1 2"
std::string read_as(const Cells& cells, transfer::FileOptions options = {}) {
  const Loaded loaded = must(load(one_column(cells), std::move(options)));
  std::string text = loaded.columns.substr(2);
  for (const std::string& row : loaded.rows) text += " " + row;
  std::erase(text, '"');
  return text;
}

transfer::FileOptions existing(std::string_view type) {
  return {.existing = {{"v", must(transfer::parse_column_type(type))}}};
}
transfer::FileOptions forced(std::string_view type) { return {.forced = existing(type).existing}; }

TEST(FileTypes, NumbersKeepEveryDigit) {
  EXPECT_EQ(read_as({"9007199254740993", "-9223372036854775808", "0"}),
            "long 9007199254740993 -9223372036854775808 0");
  EXPECT_EQ(read_as({"1", "9223372036854775808"}), "bigint 1 9223372036854775808");
  EXPECT_EQ(read_as({"0.10", "7", "-.5", "99999999999999.99"}),
            "bigdec 0.10 7 -0.5 99999999999999.99");
  EXPECT_EQ(read_as({"0.12345678901234567890123"}), "bigdec 0.12345678901234567890123");
  EXPECT_EQ(read_as({"1e3", "9007199254740993"}), "bigdec 1000 9007199254740993");
}

TEST(FileTypes, DoublesAreWhereTheTextSaysSo) {
  EXPECT_EQ(read_as({"1.5e3", "2", "NaN"}), "double 1500.0 2.0 NaN");
  EXPECT_EQ(read_as({"0.30000000000000004", "0.10000000000000001"}),
            "double 0.30000000000000004 0.1");
  EXPECT_EQ(read_as({"1.5", "'-Inf"}), "double 1.5 -Inf");
}

TEST(FileTypes, CodesStayText) {
  EXPECT_EQ(read_as({"12", "007"}), "string 12 007");
  EXPECT_EQ(read_as({"+4930123456"}), "string +4930123456");
  EXPECT_EQ(read_as({"1.2.10", "1.2.11"}), "string 1.2.10 1.2.11");
  EXPECT_EQ(read_as({"(1)", "(2)"}), "string (1) (2)");
  EXPECT_EQ(read_as({"$1", "€1"}), "string $1 €1");
  EXPECT_TRUE(noted(one_column({"12", "007"}), "\"007\" (line 3) is a code"));
}

TEST(FileTypes, NumbersAsPeopleWriteThem) {
  for (const char* cell : {"-1,234.50", "-1.234,50", "−1\u00a0234,50", "-1'234.50", "(1,234.50)",
                           "1234.50-", "－１２３４．５０", "-$1,234.50", "-1 234,50 €"}) {
    EXPECT_EQ(read_as({cell}), "bigdec -1234.50") << cell;
  }
  EXPECT_EQ(read_as({"12,34,567", "1,234"}), "long 1234567 1234");
}

TEST(FileTypes, AnUnsettledSeparatorNeedsTheFlag) {
  EXPECT_TRUE(refused(one_column({"5", "1,234"}), "line 3, column 1 (v): nothing tells"));
  EXPECT_TRUE(refused("a;b\nx;1.234\n", "--decimal"));
  EXPECT_EQ(read_as({"1,234"}, {.decimal = "point"}), "long 1234");
  EXPECT_EQ(read_as({"1,234"}, {.decimal = "comma"}), "bigdec 1.234");
  EXPECT_EQ(read_as({"1.234"}), "bigdec 1.234");
  EXPECT_EQ(read_as({"1,234", "0,5"}), "bigdec 1.234 0.5");
  EXPECT_EQ(table_text("a;b\n0,5;1.234\n"), R"(a:bigdec b:long | "0.5" 1234)");
  EXPECT_EQ(table_text("a;b\n0.5;1.234\n"), R"(a:bigdec b:bigdec | "0.5" "1.234")");
}

TEST(FileTypes, DatesAsPeopleWriteThem) {
  for (const char* cell : {"2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.3.2024",
                           "25-Mar-24", "March 25th, 2024", "Mon, 25 Mar 2024"}) {
    EXPECT_EQ(read_as({cell}), "date 2024-03-25T00:00:00.000Z") << cell;
  }
  for (const char* cell :
       {"2024-03-25T13:05:00Z", "2024-03-25 13:05", "3/25/2024 1:05 PM", "2024-03-25T18:35:00+0530",
        "2024-03-25 08:05:00.000000-05", "Mon, 25 Mar 2024 13:05:00 GMT"}) {
    EXPECT_EQ(read_as({cell}), "instant 2024-03-25T13:05:00.000Z") << cell;
  }
  EXPECT_EQ(read_as({"2023-02-29"}), "string 2023-02-29");
  EXPECT_EQ(read_as({"13/01/2024", "01/13/2024"}), "string 13/01/2024 01/13/2024");
}

TEST(FileTypes, AnUnsettledDateOrderNeedsTheFlag) {
  EXPECT_TRUE(
      refused(one_column({"01/01/2025", "03/04/2025"}), "line 3, column 1 (v): nothing tells"));
  EXPECT_TRUE(refused(one_column({"03/04/2025"}), "--date-order"));
  EXPECT_EQ(read_as({"03/04/2025"}, {.date_order = "mdy"}), "date 2025-03-04T00:00:00.000Z");
  EXPECT_EQ(read_as({"03.04.2025"}), "date 2025-04-03T00:00:00.000Z");
  EXPECT_EQ(must(load("a,b\n03/04/2025,13/04/2025\n")).rows[0],
            R"("2025-04-03T00:00:00.000Z" "2025-04-13T00:00:00.000Z")");
}

TEST(FileTypes, ASpreadsheetsDayCountsAreDatesOnRequest) {
  EXPECT_TRUE(noted("order_date\n45376\n", "--type order_date=date"));
  EXPECT_EQ(must(load("salary\n45376\n")).notes, "");
  EXPECT_EQ(read_as({"45376"}, forced("date")), "date 2024-03-25T00:00:00.000Z");
}

TEST(FileTypes, ANoteSaysWhyANumberHasItsType) {
  EXPECT_TRUE(noted(one_column({"1.50", "2E3"}), "\"2E3\" (line 3) makes it a double"));
  EXPECT_TRUE(noted(one_column({"1.0", "2.0"}), "--type v=long"));
}

TEST(FileTypes, LosingMicrosecondsNeedsTheFlag) {
  const Cells cells{"2024-03-25T13:05:00.123456Z"};
  EXPECT_EQ(read_as(cells), "string " + cells[0]);
  EXPECT_TRUE(
      refused(one_column(cells), "have it converted with --type v=instant", existing("instant")));
  EXPECT_EQ(read_as(cells, forced("instant")), "instant 2024-03-25T13:05:00.123Z");
}

TEST(FileTypes, NullWordsAreMissingExceptAsText) {
  EXPECT_EQ(read_as({"NA", "1", "\\N", "NaN"}), "long null 1 null null");
  EXPECT_TRUE(noted(one_column({"1", "n/a"}), "\"n/a\" (line 3) is taken as a missing value"));
  EXPECT_EQ(read_as({"NA", "ZA"}), "string NA ZA");
  EXPECT_EQ(table_text("a,b\nNA,-999\n\"NA\",1\n", {.nulls = {"NA", "-999"}}),
            R"(a:string b:long | null null | "NA" 1)");
}

TEST(FileTypes, TheLastRowCounts) {
  const auto ending_in = [](const std::string& usual, const std::string& last) {
    Cells cells(5000, usual);
    cells.push_back(last);
    return one_column(cells);
  };
  EXPECT_EQ(must(load(ending_in("1", "1.5"))).columns, "v:bigdec");
  EXPECT_EQ(must(load(ending_in("1", "01"))).columns, "v:string");
  EXPECT_EQ(must(load(ending_in("1.5", "1e3"))).columns, "v:double");
  EXPECT_EQ(must(load(ending_in("1.234", "1,5"))).rows[0], "\"1234\"");
  EXPECT_EQ(must(load(ending_in("1/2/2024", "1/13/2024"))).rows[0], "\"2024-01-02T00:00:00.000Z\"");
  EXPECT_TRUE(noted(ending_in("1", "about 2"), "\"about 2\" (line 5002) is unlike"));
  EXPECT_TRUE(noted(ending_in("x", "NULL"), "\"NULL\" (line 5002) is kept as text"));
  EXPECT_TRUE(refused(ending_in("1", "1.5"), "line 5002, column 1 (v)", existing("long")));
}

TEST(FileTypes, AnExistingColumnKeepsItsType) {
  EXPECT_EQ(read_as({"1", "NULL", "true"}, existing("string")), "string 1 NULL true");
  EXPECT_EQ(read_as({"12.0", "1e2"}, existing("long")), "long 12 100");
  EXPECT_EQ(read_as({"1", "0.5"}, existing("double")), "double 1.0 0.5");
  EXPECT_EQ(read_as({"yes", "0"}, existing("boolean")), "boolean true false");
  EXPECT_EQ(read_as({"20240325"}, existing("date")), "date 2024-03-25T00:00:00.000Z");
  EXPECT_EQ(read_as({":a/b"}, existing("keyword")), "keyword :a/b");
  EXPECT_EQ(read_as({"\\x00ff"}, existing("bytes")), "bytes 00ff");
  EXPECT_EQ(read_as({"[3,1,3]", "[]"}, existing("long[]")), "long[] [1,3] null");
  EXPECT_EQ(read_as({"007"}, forced("long")), "long 7");
}

TEST(FileTypes, AWrongTypeIsNamedByLineAndColumn) {
  for (const auto& [type, cell] :
       std::vector<std::pair<std::string, std::string>>{{"long", "x"},
                                                        {"long", "1.234"},
                                                        {"long", "007"},
                                                        {"long", "9223372036854775808"},
                                                        {"bigdec", "inf"},
                                                        {"double", "9007199254740993"},
                                                        {"date", "2024-02-30"},
                                                        {"date", "45376"},
                                                        {"boolean", "2"},
                                                        {"uuid", "abc"},
                                                        {"bytes", "xyz"},
                                                        {"json", "{"},
                                                        {"long[]", "[1.5]"},
                                                        {"keyword", "a b"}}) {
    EXPECT_TRUE(
        refused("k,v\na,\nb," + cell + "\n", "line 3, column 2 (v): \"" + cell, existing(type)))
        << type;
  }
  EXPECT_TRUE(fails_with(transfer::parse_column_type("money"), Code::kInvalid, "bigdec"));
}

TEST(FileTypes, DigitsGiveTheSameBigdecAsParsing) {
  std::mt19937_64 random(7);
  Cells cells;
  for (int i = 0; i < 2000; ++i) {
    std::string text =
        (random() % 2 == 0 ? "-" : "") + std::to_string(random() >> random() % 64) + ".";
    for (auto places = 1 + random() % 4; places > 0; --places) text += "0019"[random() % 4];
    cells.push_back(text);
  }
  const TempFolder folder;
  save_file(folder.path("t.csv"), one_column(cells));
  std::size_t seen = 0;
  must(must(transfer::open_file(folder.path("t.csv"), {}))
           ->scan(std::vector<std::size_t>{0}, [&](transfer::SourceRows& rows) {
             for (std::size_t row = 0; row < rows.lines.size(); ++row, ++seen) {
               EXPECT_TRUE(rows.columns[0][row] ==
                           must(Decimal::parse(cells[seen])).to_bigdec().view())
                   << cells[seen];
             }
             return Status();
           }));
  EXPECT_EQ(seen, cells.size());
}

TEST(FileTypes, AddressesAndTelephoneNumbersAreNotThousands) {
  EXPECT_EQ(table_text("ip,seconds\n192.168.100.200,1.234\n10.100.200.100,2.500\n"),
            R"(ip:string seconds:bigdec | "192.168.100.200" "1.234" | "10.100.200.100" "2.500")");
  EXPECT_EQ(read_as({"555 123 456", "601 222 333"}), "string 555 123 456 601 222 333");
  EXPECT_EQ(read_as({"1.100.200.100", "1.900.200.100"}), "long 1100200100 1900200100");
  EXPECT_EQ(read_as({"555 123 456", "1 000"}), "long 555123456 1000");
  EXPECT_EQ(read_as({"555 123 456"}, forced("long")), "long 555123456");
}

TEST(FileTypes, ADashWithACurrencyIsZero) {
  EXPECT_EQ(read_as({" $1,200.50 ", " $-   ", "$ -"}), "bigdec 1200.50 0 0");
  EXPECT_EQ(read_as({"2,50 €", "-   €"}), "bigdec 2.50 0");
  EXPECT_EQ(read_as({"$1", "($)", "$"}), "string $1 ($) $");
}

TEST(FileTypes, AStoredSetSaysWhatItDrops) {
  for (const char* array : {"[1,1]", "[2,1]"})
    EXPECT_TRUE(must(load(one_column({array}), existing("long[]"))).notes.contains("any repeats"));
  EXPECT_EQ(must(load(one_column({"[1,2]"}), existing("long[]"))).notes, "");
}

}  // namespace
}  // namespace varve::test
