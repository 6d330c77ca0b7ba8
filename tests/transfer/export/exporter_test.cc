#include "transfer/export/exporter.h"

#include "transfer/files/loaded.h"

namespace varve::test {
namespace {

std::string exported_header(const std::vector<std::string>& names) {
  table::Table table;
  for (const std::string& name : names) table.columns.push_back({.name = name});
  return std::string(transfer::Exporter(std::move(table), {}).begin());
}

TEST(CsvExport, QuotesStillMatterUnderHeadingsOfAnotherScript) {
  const std::string header = exported_header({"имя", "город"});
  EXPECT_EQ(header, "имя,город\n");
  EXPECT_EQ(table_text(header + "x,\"\"\n"), R"(имя:string город:string | "x" "")");
}

TEST(CsvExport, QuotesHeadingsThatNeedIt) {
  EXPECT_EQ(exported_header({"id", "total"}), "id,\"total\"\n");
  EXPECT_EQ(exported_header({"имя", "a,b"}), "имя,\"a,b\"\n");
}

}  // namespace
}  // namespace varve::test
