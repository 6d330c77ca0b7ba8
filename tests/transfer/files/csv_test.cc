#include "transfer/files/loaded.h"
#include "transfer/files/names.h"

namespace varve::test {
namespace {

using Lines = std::vector<std::uint64_t>;

TEST(Csv, QuotesHoldDelimitersQuotesAndLineEnds) {
  const Loaded loaded = must(load("a,b\r\n1,\"x,\"\"y\"\"\r\nz\"\r\n\r\n2, \" p \" \r3,5\" tall"));
  EXPECT_EQ(loaded.rows,
            (std::vector<std::string>{R"(1 "x,\"y\"\r\nz")", R"(2 " p ")", R"(3 "5\" tall")"}));
  EXPECT_EQ(loaded.lines, (Lines{2, 5, 6}));
}

TEST(Csv, EmptyQuotesAreAStringUnlessTheFileQuotesEverything) {
  EXPECT_EQ(table_text("a,b,c\nx,\"\",\"\"\ny,,2\n"),
            R"(a:string b:string c:long | "x" "" null | "y" null 2)");
  EXPECT_EQ(table_text("\"a\",\"b\"\n\"x\",\"\"\n\"y\",\"z\"\n"),
            R"(a:string b:string | "x" null | "y" "z")");
}

TEST(Csv, TabSeparatedFieldsMayStartWithAQuote) {
  EXPECT_EQ(table_text("a\tb\n1\t\"Weird Al\" Yankovic\n"),
            R"(a:long b:string | 1 "\"Weird Al\" Yankovic")");
}

TEST(Csv, BadQuotesAreNamedByLineAndColumn) {
  EXPECT_TRUE(refused("a,b\n1,x\n2,\"y\n3,z\n", "line 3, column 2: the quote that opens"));
  EXPECT_TRUE(refused("a,b\n1,\"say \"hi\" now\"\n", "line 2, column 2: this quoted cell goes on"));
}

TEST(Csv, RaggedRowsAreNamedByLineAndColumn) {
  EXPECT_TRUE(refused("a,b,c\n1,2,3\n4,5\n",
                      "line 3, column 3: the row has 2 fields, but the header on line 1 has 3"));
  EXPECT_TRUE(refused("a,b\n1,2\n3,4,5\n", "line 3, column 3: the row has 3 fields"));
  EXPECT_TRUE(refused("a,b,c\n1,2\n3,4\n", "line 2, column 3"));
  EXPECT_TRUE(refused("a,b\n1,2,3,4\n5,6,7,8\n", "line 2, column 3"));
  EXPECT_TRUE(refused("id,name,note\n1,Al,x\n2,Smith, Jo,\n3,Cy,\n", "line 3, column 4"));
  EXPECT_TRUE(refused("name\nSmith, Jo\nDoe, Al\n", "line 2, column 2"));
  EXPECT_TRUE(refused("a,b\n1,2,\n3,4,\n5,6,7\n", "line 4, column 3"));
}

TEST(Csv, DelimitersAtLineEndsAddNoColumn) {
  for (const char* text : {"a,b,\n1,2,\n", "a,b\n1,2,\n", "a,b,\n1,2\n"}) {
    EXPECT_EQ(table_text(text), "a:long b:long | 1 2") << text;
  }
}

TEST(Csv, TheDelimiterIsTheOneThatSplitsRowsAlike) {
  EXPECT_EQ(table_text("a;b\n1,5;2,5\n"), R"(a:bigdec b:bigdec | "1.5" "2.5")");
  EXPECT_EQ(table_text("a,b\n1,x|y|z\n"), R"(a:long b:string | 1 "x|y|z")");
  EXPECT_EQ(table_text("tags\nx|y\nz|w\n"), R"(tags:string | "x|y" | "z|w")");
  EXPECT_EQ(table_text("price\n1,5\n2,25\n"), R"(price:bigdec | "1.5" | "2.25")");
  EXPECT_EQ(table_text("sep=:\na:b\n1:2\n"), "a:long b:long | 1 2");
  EXPECT_TRUE(refused("a;b,c\nx;1,5\n", "--delimiter"));
  EXPECT_EQ(table_text("a;b,c\nx;1,5\n", {.delimiter = ";"}), R"(a:string b_c:bigdec | "x" "1.5")");
}

TEST(Csv, TitlesAndUnitsAreLeftOutWithANote) {
  for (const char* head :
       {"Report\n\nid,kg,n\n", "Report,,\n,,\nid,kg,n\n", "# a, b\n# c\nid,kg,n\n",
        "Sales, 2024\nid,kg,n\n", "id,kg,n\n,[kg],\n"}) {
    EXPECT_EQ(table_text(head + std::string("1,2,3\n")), "id:long kg:long n:long | 1 2 3") << head;
    EXPECT_TRUE(noted(head + std::string("1,2,3\n"), "--header")) << head;
  }
  EXPECT_EQ(table_text("\"odd\" title\nx,y\na,b\n1,2\n", {.header = "3"}), "a:long b:long | 1 2");
}

TEST(Csv, AFirstRowOfDataNeedsTheFlag) {
  EXPECT_TRUE(refused("1,Al,2.5\n2,Bo,3.5\n", "--header none"));
  EXPECT_EQ(table_text("7,Al\n", {.header = "none"}), R"(column_1:long column_2:string | 7 "Al")");
  EXPECT_EQ(table_text("land,1990,1991\nPeru,5,6\n"),
            R"(land:string 1990:long 1991:long | "Peru" 5 6)");
  EXPECT_EQ(table_text(",a\n0,x\n"), R"(column_1:long a:string | 0 "x")");
}

TEST(Csv, OnlyATrueTotalIsLeftOut) {
  EXPECT_EQ(table_text("id,n\n1,2\n2,3\nTotal,5\n"), "id:long n:long | 1 2 | 2 3");
  EXPECT_TRUE(noted("id,n\n1,2\n2,3\nTotal,5\n", "line 4 is left out"));
  EXPECT_EQ(must(load("id,n\n1,2\n2,3\n\"Total\",5\n")).lines, (Lines{2, 3, 4}));
  EXPECT_EQ(must(load("\"id\",\"n\"\n1,2\n2,3\n\"Total\",5\n")).lines, (Lines{2, 3}));
  EXPECT_EQ(must(load("firm,n\nBP,2\nEni,3\nTotal,9\n")).lines, (Lines{2, 3, 4}));
  EXPECT_EQ(must(load("id,n\n1,2\n2,3\nTotal,5\n", {.skip_footer = "0"})).lines, (Lines{2, 3, 4}));
  EXPECT_EQ(table_text("id,n\n1,2\n\n(1 row)\nbye\n\n", {.skip_footer = "2"}),
            "id:long n:long | 1 2");
}

TEST(Csv, AHeaderAloneIsATableAndNothingIsNot) {
  EXPECT_EQ(table_text("a,b\n"), "a:nil b:nil");
  EXPECT_TRUE(refused("", "it is empty"));
  EXPECT_TRUE(refused(" \n\n", "it is empty"));
}

TEST(Csv, DisarmedFormulasComeBack) {
  const char* text = "a\n'=1+1\n''@x\n'tis\n";
  EXPECT_EQ(table_text(text), R"(a:string | "=1+1" | "'@x" | "'tis")");
  EXPECT_TRUE(noted(text, "--raw"));
  EXPECT_EQ(table_text(text, {.raw = true}), R"(a:string | "'=1+1" | "''@x" | "'tis")");
}

TEST(Csv, BadFlagsAreNamed) {
  EXPECT_TRUE(refused("a\n", "--delimiter", {.delimiter = "ab"}));
  EXPECT_TRUE(refused("a\n", "--encoding", {.encoding = "runes"}));
  EXPECT_TRUE(refused("a\n", "--header", {.header = "-1"}));
  EXPECT_TRUE(refused("a\n", "--date-order", {.date_order = "dym"}));
}

TEST(FileNames, BecomeSnakeCase) {
  for (const auto& [name, snake] :
       std::vector<std::pair<std::string, std::string>>{{"InvoiceLine", "invoice_line"},
                                                        {" Unit  Price ($)", "unit_price"},
                                                        {"HTTPServer", "http_server"},
                                                        {"UserIDs", "user_ids"},
                                                        {"CO2", "co2"},
                                                        {"Größe", "grosse"},
                                                        {"Cafe\u0301", "cafe"},
                                                        {"Owner's", "owners"},
                                                        {"Район", "район"},
                                                        {"価格", "価格"},
                                                        {"가격", "가격"},
                                                        {"_id", "id"},
                                                        {"2020", "2020"},
                                                        {"%", ""}}) {
    EXPECT_EQ(transfer::snake_case(name), snake);
    EXPECT_EQ(transfer::snake_case(snake), snake);
  }
  EXPECT_EQ(must(load("A,a,,a_2\nw,x,y,z\n")).columns,
            "a:string a_2:string column_3:string a_2_2:string");
  EXPECT_EQ(must(load("a,A,Price €,Price $,Price\nv,w,x,y,z\n")).columns,
            "a_2:string a:string price_euro:string price_dollar:string price:string");
  EXPECT_EQ(transfer::table_name_of("data/Invoice Lines.CSV.gz"), "invoice_lines");
}

}  // namespace
}  // namespace varve::test
