// Files to import. One that opens must then give all its rows, with the types that it announced.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/tcp.h"
#include "fuzz/target.h"
#include "transfer/files/loaded.h"

namespace varve::fuzz {
namespace {

bool run_file(std::string_view input, const std::string& format) {
  const Descriptor file(memfd_create("input", 0));
  EXPECT_EQ(write(file.number(), input.data(), input.size()), std::ssize(input));
  const auto source =
      transfer::open_file(fmt::format("/proc/self/fd/{}", file.number()), {.format = format});
  if (source) test::must(test::load_source(**source));
  return source.has_value();
}

bool run_csv(std::string_view input) { return run_file(input, "csv"); }

bool run_json(std::string_view input) {
  const bool whole = run_file(input, "json");
  return run_file(input, "jsonl") || whole;
}

Inputs csv_seeds() {
  using namespace std::string_literals;
  return {"id,name,depth\n1,Alder,1.5\n2,\"B, \"\"the\"\"\nsecond\",\n",
          "\xef\xbb\xbfsep=;\r\nday;toll;open\r\n31.12.2026;1.234,50 \xe2\x82\xac;yes\r\n",
          "Lakes of 2026\n\nid\tseen\tshare\n1\t2026-01-02T03:04:05.678+01:00\t5%\nTotal\t\t5%\n",
          "a|b|c\r$1,000.00|(12)|Jan 5, 2026 3:04 PM\rN/A|1e-3|6 Feb 2026\r",
          "id,tags,doc\n123e4567-e89b-12d3-a456-426614174000,\"[1,2]\",\"{\"\"a\"\":1}\"\n",
          "name,sum,big\nCaf\xe9,'=1+1,170141183460469231731687303715884105728\n",
          "\xff\xfe"
          "a\0,\0b\0\n\0"
          "1\0,\0\xe9\0\n\0"s};
}

Inputs json_seeds() {
  return {R"([{"id":1,"name":"Alder\u00e9\ud83d\ude00","tags":["a","b"],"doc":{"x":[null]}}])",
          R"({"rows":[{"toll":1.50,"seen":"2026-01-02","open":true},{"toll":1e400}],"n":2})",
          "{\"id\":1,\"n\":[1,2.5]}\n\n{\"id\":170141183460469231731687303715884105728}\r\n"};
}

}  // namespace

const Target kCsv = {"csv", run_csv, csv_seeds};
const Target kJson = {"json", run_json, json_seeds};

}  // namespace varve::fuzz
