#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <filesystem>
#include <random>
#include <thread>

#include "edn/syntax.h"
#include "transfer/files/input.h"
#include "transfer/files/loaded.h"

namespace varve::test {
namespace {

std::string gzipped(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

// Of text whose only characters beyond ASCII are é and €.
std::string encoded(const std::string& text, std::string_view encoding) {
  if (encoding.starts_with("utf-8")) return (encoding == "utf-8-bom" ? "\xef\xbb\xbf" : "") + text;
  std::string out = encoding == "utf-16le-bom" ? "\xff\xfe" : "";
  for (std::size_t at = 0; at < text.size(); ++at) {
    int code = static_cast<unsigned char>(text[at]);
    if (code >= 0x80) {
      code = text[at] == '\xc3' ? 0xe9 : 0x20ac;
      at += code == 0xe9 ? 1 : 2;
    }
    const auto low = static_cast<char>(code);
    const auto high = static_cast<char>(code >> 8);
    if (encoding == "1252") out += code == 0x20ac ? '\x80' : low;
    if (encoding == "utf-16be") out += {high, low};
    if (encoding == "utf-16le-bom") out += {low, high};
  }
  return out;
}

struct Sale {
  std::uint64_t id;
  std::string name;  // empty for none
  std::string zip;
  int cents;
  int year, month, day;
  bool paid;

  [[nodiscard]] std::string price(std::string_view mark, std::string_view group) const {
    std::string whole = std::to_string(std::abs(cents) / 100);
    for (auto at = std::ssize(whole) - 3; at > 0; at -= 3)
      whole.insert(static_cast<std::size_t>(at), group);
    return fmt::format("{}{}{}{:02}", cents < 0 ? "-" : "", whole, mark, std::abs(cents) % 100);
  }
  [[nodiscard]] std::string date(std::string_view pattern) const {
    const std::string_view name =
        std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").substr(3 * (month - 1), 3);
    return fmt::format(fmt::runtime(pattern), year, month, day, name);
  }
  [[nodiscard]] std::string json_name() const {
    std::string text;
    edn::append_quoted(text, name);
    return name.empty() ? "null" : text;
  }
};

constexpr std::string_view kIsoDate = "{0}-{1:02}-{2:02}";

// One random table, written in a random way.
class SaleFile {
 public:
  SaleFile(unsigned seed, std::size_t rows) : random_(seed) {
    while (sales_.size() < rows) {
      Sale sale{.id = random_() >> 1,
                .zip = fmt::format("{:05}", below(20000)),
                .cents = below(400'000'000) - 200'000'000,
                .year = 1990 + below(50),
                .month = 1 + below(12),
                .day = 1 + below(28),
                .paid = below(2) == 0};
      for (int n = below(5); n > 0; --n)
        sale.name += pick({"x", "é", "€", "\"", ",", ";", "|", "\t", " ", "\n", "\r\n", "\\", "}"});
      if (!sale.name.empty()) sale.name += 'z';
      sales_.push_back(sale);
    }
    // Only the last row is sure to settle the order of dates, and that the codes are text.
    sales_.back().day = 28;
    sales_.back().zip = "00501";
    sales_.back().name = "Zoé";
  }

  [[nodiscard]] std::vector<std::string> expected_rows() const {
    std::vector<std::string> rows;
    for (const Sale& s : sales_) {
      rows.push_back(fmt::format(R"({} {} "{}" "{}" "{}T00:00:00.000Z" {})", s.id, s.json_name(),
                                 s.zip, s.price(".", ""), s.date(kIsoDate), s.paid));
    }
    return rows;
  }

  std::string bytes() {
    line_end_ = pick({"\n", "\r\n", "\r"});
    const std::string text = below(4) == 0 ? json() : csv();
    const std::string plain =
        encoded(text, pick({"utf-8", "utf-8-bom", "utf-16le-bom", "utf-16be", "1252"}));
    const std::size_t cut = random_() % plain.size();
    return below(3) > 0 ? plain : gzipped(plain.substr(0, cut)) + gzipped(plain.substr(cut));
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  std::string csv() {
    const std::string delimiter = pick({",", ";", "\t", "|"});
    const std::string mark = pick({".", ","});
    const std::string group = pick({"", " ", "'", mark == "." ? "," : "."});
    const std::string dates = pick(
        {"{0}-{1:02}-{2:02}", "{2:02}/{1:02}/{0}", "{1}/{2}/{0}", "{2}.{1}.{0}", "{3} {2}, {0}"});
    const std::string pad = pick({"", "", " "});
    const std::string tail = pick({"", "", delimiter.c_str()});
    const bool quote_all = below(3) == 0;
    const auto line = [&](std::initializer_list<std::string> cells) {
      std::string text;
      for (const std::string& cell : cells) {
        if (&cell != cells.begin()) text += delimiter;
        const bool quote = quote_all ||
                           cell.find_first_of(delimiter + "\"\r\n") != std::string::npos ||
                           cell.find_first_of(" \t") == 0;
        text += pad + (quote ? "\"" : "");
        for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
        text += (quote ? "\"" : "") + pad;
      }
      return text + tail + line_end_;
    };
    std::string text = below(2) == 0 ? ""
                                     : pick({"Sales", "Sales, all", "# 2025"}) + line_end_ +
                                           pick({"", line_end_.c_str()});
    text += line({"ID", "Name", "Zip", pick({"UnitPrice", "Unit Price"}), "Sold", "Paid"});
    for (const Sale& s : sales_) {
      if (below(9) == 0) text += below(2) == 0 ? line_end_ : line({"", "", "", "", "", ""});
      text += line({std::to_string(s.id), s.name, s.zip, s.price(mark, group), s.date(dates),
                    s.paid ? "TRUE" : "false"});
    }
    return text.substr(0, text.size() - (below(2) == 0 ? line_end_.size() : 0));
  }

  std::string json() {
    const std::string opening = pick({"", "[", R"({"meta":{"a":"]"},"rows":[)"});
    const std::string gap = pick({"", " ", line_end_.c_str()});
    std::string text = opening;
    for (const Sale& s : sales_) {
      if (&s != sales_.data()) text += opening.empty() ? line_end_ : "," + gap;
      text += fmt::format(
          R"({{"id":{1}{0},{0}"name":{2},"zip":"{3}","unitPrice":{0}{4},"sold":"{5}","paid":{6}{0}}})",
          gap, s.id, s.json_name(), s.zip, s.price(".", ""), s.date(kIsoDate), s.paid);
    }
    return text + (opening.empty() ? "" : "]") + (opening.starts_with('{') ? "}" : "");
  }

  std::mt19937_64 random_;
  std::vector<Sale> sales_;
  std::string line_end_;
};

TEST(FileVariants, AllGiveTheSameData) {
  for (unsigned seed = 0; seed < 600; ++seed) {
    // Some are long enough for blocks to end within rows, quotes and characters.
    SaleFile file(seed, seed % 60 == 0 ? 9000 : 1 + seed % 12);
    const Result<Loaded> loaded = load(file.bytes(), {}, "sales");
    ASSERT_TRUE(loaded) << "seed " << seed << ": " << loaded.error().message();
    ASSERT_EQ(loaded->columns,
              "id:long name:string zip:string unit_price:bigdec sold:date paid:boolean")
        << "seed " << seed;
    ASSERT_EQ(loaded->rows, file.expected_rows()) << "seed " << seed;
  }
}

TEST(FileVariants, ABlockMayEndAnywhere) {
  const std::string rows = "\r\n\"a\"\"\r\n€\" ,2\r\né,3\r";
  for (std::size_t shift = 0; shift <= rows.size(); ++shift) {
    const Loaded loaded = must(load(
        "t,n\r\nx," + std::string(transfer::files::kBlockBytes - 8 - shift, ' ') + "1" + rows));
    EXPECT_EQ(loaded.rows, (std::vector<std::string>{R"("x" 1)", R"("a\"\r\n€" 2)", R"("é" 3)"}))
        << shift;
    EXPECT_EQ(loaded.lines, (std::vector<std::uint64_t>{2, 3, 5})) << shift;
  }
}

// Whatever opens must also scan, and keep its promises.
TEST(FileVariants, DamagedFilesAreReadOrRefused) {
  std::mt19937_64 random(1);
  int opened = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::string bytes = SaleFile(seed, 3).bytes();
    for (int n = 0; n < 2; ++n)
      bytes[random() % bytes.size()] = "\",.[]{}-e0 \n\\\xff"[random() % 15];
    opened += load(bytes) ? 1 : 0;
  }
  EXPECT_GT(opened, 100);
  EXPECT_LT(opened, 1400);
}

TEST(FileInput, EncodingIsSettledByTheWholeFile) {
  const std::string ascii = "t\n" + std::string(transfer::files::kBlockBytes, 'x') + "\n";
  EXPECT_EQ(must(load(ascii + "caf\xe9")).rows[1], "\"café\"");
  EXPECT_TRUE(noted(ascii + "caf\xe9", "Windows-1252"));
  EXPECT_TRUE(refused("t\nçé€\nx\xff\n", "line 3: the byte 0xff is not UTF-8"));
  EXPECT_EQ(table_text("t\n\xe4\xe0\n", {.encoding = "windows-1251"}), R"(t:string | "да")");
}

TEST(FileInput, TheLastLetterIsKeptWhereAMarkCouldFollowIt) {
  EXPECT_EQ(table_text("t\nanna", {.encoding = "windows-1258"}), R"(t:string | "anna")");
  EXPECT_EQ(table_text("t\n\xe0\xe1", {.encoding = "windows-1255"}), "t:string | \"\u05d0\u05d1\"");
}

TEST(FileInput, OtherFilesAreNamed) {
  const std::string packed = gzipped("a,b\n1,2\n");
  EXPECT_TRUE(refused(packed.substr(0, packed.size() - 3), "cut short"));
  EXPECT_TRUE(fails_with(load("PK\3\4..."), Code::kUnsupported, "Excel workbook"));
  EXPECT_TRUE(fails_with(transfer::open_file("no/such.csv", {}), Code::kNotFound, "no/such.csv"));
  EXPECT_TRUE(fails_with(transfer::open_file(".", {}), Code::kIo, "directory"));
}

TEST(FileInput, LimitsBoundCellsAndRows) {
  EXPECT_TRUE(fails_with(load("a,b\n1,long text\n", {.limits = {.max_value_bytes = 4}}),
                         Code::kLimit, "line 2, column 2"));
  EXPECT_TRUE(fails_with(
      load("a,b\n1,\"" + std::string(2 * kMiB, 'x'), {.limits = {.max_transaction_bytes = kMiB}}),
      Code::kLimit, "line 2"));
}

TEST(FileInput, AChangeBetweenScansIsAnError) {
  const TempFolder folder;
  const std::string path = folder.path("t.csv");
  save_file(path, "a\n1\n");
  const auto source = must(transfer::open_file(path, {}));
  const auto modified = std::filesystem::last_write_time(path);
  save_file(path, "a\n2\n");
  std::filesystem::last_write_time(path, modified);
  EXPECT_TRUE(fails_with(load_source(*source), Code::kConflict, "changed"));
  save_file(path, "a\n1\n2\n");
  EXPECT_TRUE(fails_with(load_source(*source), Code::kConflict, "changed"));
}

TEST(FileInput, APipeCanBeScannedTwice) {
  const TempFolder folder;
  const std::string path = folder.path("pipe");
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const std::jthread writer([&] { save_file(path, "a\n1\n"); });
  const auto source = must(transfer::open_file(path, {}));
  for (int scan = 0; scan < 2; ++scan)
    EXPECT_EQ(must(load_source(*source)).rows, std::vector<std::string>{"1"});
}

TEST(FileInput, ProgressCanStopTheReading) {
  const auto stop = [](std::uint64_t done, std::uint64_t total) -> Status {
    return fail(Code::kCancelled, fmt::format("{} of {}", done, total));
  };
  EXPECT_TRUE(fails_with(load("a\n1\n", {.progress = stop}), Code::kCancelled, "4 of 4"));
}

}  // namespace
}  // namespace varve::test
