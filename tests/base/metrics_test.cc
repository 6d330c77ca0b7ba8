#include "base/metrics.h"

#include <gtest/gtest.h>

namespace varve::metrics {
namespace {

TEST(Metrics, AScrapeShowsFamiliesAndWhatIsAdded) {
  const Family<Counter> calls("test_calls_total", "Calls", {"code"});
  const Family<Gauge> depth("test_depth", "Depth");
  const Family<Histogram> waits("test_wait_seconds", "Waits");
  calls.with({"ok"}).add();
  calls.with({"ok"}).add(2);
  depth.with().set(5);
  depth.with().add(-1);
  waits.with().observe(0.3);

  Scrape scrape;
  scrape.gauge("test_lag", "Lag", 1, {{"sink", "a\"\n"}});
  scrape.gauge("test_lag", "Lag", 2, {{"sink", "b"}});
  const std::string text = scrape.text();
  for (const char* const lines :
       {"\ntest_calls_total{code=\"ok\"} 3\n", "\ntest_depth 4\n",
        "\ntest_wait_seconds_bucket{le=\"0.25\"} 0\ntest_wait_seconds_bucket{le=\"0.5\"} 1\n",
        "gauge\ntest_lag{sink=\"a\\\"\\n\"} 1\ntest_lag{sink=\"b\"} 2\n", "\nprocess_open_fds "}) {
    EXPECT_TRUE(text.contains(lines)) << lines << " is not in\n" << text;
  }
}

TEST(Metrics, AFamilyIsBounded) {
  const Family<Counter> many("test_many_total", "Many", {"n"});
  for (std::size_t n = 0; n < kMaxSeries + 7; ++n) many.with({std::to_string(n)}).add();
  many.with({"0"}).add();
  const std::string text = Scrape().text();
  EXPECT_TRUE(text.contains("test_many_total{n=\"other\"} 7\n"));
  EXPECT_TRUE(text.contains("test_many_total{n=\"0\"} 2\n"));
}

}  // namespace
}  // namespace varve::metrics
