#pragma once

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

// The process's Prometheus metrics. docs/operations.md lists them all. Threads: any.
namespace varve::metrics {

// These three are handles: cheap to copy and to use, and valid until the process ends.
class Counter {
 public:
  explicit Counter(prometheus::Counter& series) : series_(&series) {}
  void add(double amount = 1) const;

 private:
  prometheus::Counter* series_;
};

class Gauge {
 public:
  explicit Gauge(prometheus::Gauge& series) : series_(&series) {}
  void set(double value) const;
  void add(double amount) const;

 private:
  prometheus::Gauge* series_;
};

// Of durations, from 100 microseconds to a minute.
class Histogram {
 public:
  explicit Histogram(prometheus::Histogram& series) : series_(&series) {}
  void observe(double seconds) const;

 private:
  prometheus::Histogram* series_;
};

// Past this many combinations of values, a family counts new ones with every label "other".
inline constexpr std::size_t kMaxSeries = 1000;

// The series of one name, which must be made only once: keep it in a static variable.
template <typename Series>
class Family {
 public:
  Family(std::string_view name, std::string_view help,
         std::initializer_list<std::string_view> labels = {}) noexcept;

  // Takes a value for each label: our own words, never a client's. It costs a lock and a hash, so
  // on a hot path keep the handle.
  [[nodiscard]] Series with(std::initializer_list<std::string_view> values = {}) const;

 private:
  struct Members;
  Members* members_;
};

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// One answer to Prometheus: every Family, the process's use of the machine, and figures that are
// kept elsewhere and added here. Threads: one.
class Scrape {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  Scrape();
  ~Scrape();

  void counter(std::string_view name, std::string_view help, double value, Labels labels = {});
  void gauge(std::string_view name, std::string_view help, double value, Labels labels = {});
  // Adds the size and free space of the disk that holds `folder`, if there is one.
  void disk_of(const std::string& folder);
  [[nodiscard]] std::string text() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace varve::metrics
