#include "base/metrics.h"

#include <absl/container/flat_hash_map.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <type_traits>
#include <vector>

#include "base/clock.h"
#include "base/error.h"

namespace varve::metrics {
namespace {

const Millis kProcessStart = system_clock().now();

// Never destroyed, since threads may still count while the process exits.
struct Everything {
  prometheus::Registry registry;
  std::mutex mutex;
  std::vector<std::shared_ptr<void>> members;
};

Everything& everything() {
  static auto* const instance = new Everything;
  return *instance;
}

template <typename Series>
using Native = std::conditional_t<
    std::is_same_v<Series, Counter>, prometheus::Counter,
    std::conditional_t<std::is_same_v<Series, Gauge>, prometheus::Gauge, prometheus::Histogram>>;

double to_seconds(const timeval& time) { return time.tv_sec + time.tv_usec / 1e6; }

// Under the names that Prometheus's own clients use.
void add_process(Scrape& scrape) {
  scrape.gauge("process_start_time_seconds", "When the process started", kProcessStart / 1e3);
  if (rusage usage{}; getrusage(RUSAGE_SELF, &usage) == 0) {
    scrape.counter("process_cpu_seconds_total", "User and system time",
                   to_seconds(usage.ru_utime) + to_seconds(usage.ru_stime));
  }
  double mapped = 0;
  double resident = 0;
  if (std::ifstream("/proc/self/statm") >> mapped >> resident) {
    scrape.gauge("process_virtual_memory_bytes", "Address space", mapped * getpagesize());
    scrape.gauge("process_resident_memory_bytes", "Memory in use", resident * getpagesize());
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    scrape.gauge("process_max_fds", "The limit on open files and sockets", limit.rlim_cur);
  }
  std::error_code error;
  double open = -1;  // the listing has one itself
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; !error && file != end;
       file.increment(error)) {
    ++open;
  }
  if (!error) scrape.gauge("process_open_fds", "Open files and sockets", open);
}

}  // namespace

void Counter::add(double amount) const { series_->Increment(amount); }

void Gauge::set(double value) const { series_->Set(value); }

void Gauge::add(double amount) const { series_->Increment(amount); }

void Histogram::observe(double seconds) const { series_->Observe(seconds); }

template <typename Series>
struct Family<Series>::Members {
  Native<Series>& add(const prometheus::Labels& values) {
    if constexpr (std::is_same_v<Series, Histogram>) {
      return family->Add(values, prometheus::Histogram::BucketBoundaries{
                                     0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                     0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60});
    } else {
      return family->Add(values);
    }
  }

  prometheus::Family<Native<Series>>* family = nullptr;
  std::vector<std::string> labels;
  std::mutex mutex;
  absl::flat_hash_map<std::string, Native<Series>*> known;  // by the values, each after a zero
};

template <typename Series>
Family<Series>::Family(std::string_view name, std::string_view help,
                       std::initializer_list<std::string_view> labels) noexcept {
  Everything& all = everything();
  const auto members = std::make_shared<Members>();
  members->family = &prometheus::detail::Builder<Native<Series>>()
                         .Name(std::string(name))
                         .Help(std::string(help))
                         .Register(all.registry);
  members->labels = {labels.begin(), labels.end()};
  members_ = members.get();
  const std::scoped_lock lock(all.mutex);
  all.members.push_back(members);
}

template <typename Series>
Series Family<Series>::with(std::initializer_list<std::string_view> values) const {
  VARVE_CHECK(values.size() == members_->labels.size());
  std::string key;
  for (const std::string_view value : values) key.append(1, '\0').append(value);
  const std::scoped_lock lock(members_->mutex);
  if (const auto found = members_->known.find(key); found != members_->known.end()) {
    return Series(*found->second);
  }
  const bool full = members_->known.size() == kMaxSeries;
  prometheus::Labels labels;
  for (std::size_t i = 0; i < values.size(); ++i) {
    labels.emplace(members_->labels[i], full ? std::string_view("other") : values.begin()[i]);
  }
  Native<Series>& series = members_->add(labels);
  if (!full) members_->known.emplace(std::move(key), &series);
  return Series(series);
}

template class Family<Counter>;
template class Family<Gauge>;
template class Family<Histogram>;

struct Scrape::Families {
  prometheus::ClientMetric& add(std::string_view name, std::string_view help,
                                prometheus::MetricType type, Labels labels) {
    auto family = std::ranges::find(all, name, &prometheus::MetricFamily::name);
    if (family == all.end()) {
      family = all.insert(family, {std::string(name), std::string(help), type, {}});
    }
    prometheus::ClientMetric& series = family->metric.emplace_back();
    for (const auto& [label, value] : labels) {
      series.label.push_back({std::string(label), std::string(value)});
    }
    return series;
  }

  std::vector<prometheus::MetricFamily> all = everything().registry.Collect();
};

Scrape::Scrape() : families_(std::make_unique<Families>()) { add_process(*this); }

Scrape::~Scrape() = default;

void Scrape::counter(std::string_view name, std::string_view help, double value, Labels labels) {
  families_->add(name, help, prometheus::MetricType::Counter, labels).counter.value = value;
}

void Scrape::gauge(std::string_view name, std::string_view help, double value, Labels labels) {
  families_->add(name, help, prometheus::MetricType::Gauge, labels).gauge.value = value;
}

void Scrape::disk_of(const std::string& folder) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  if (error) return;
  gauge("varve_disk_size_bytes", "The disk that holds --data", space.capacity);
  gauge("varve_disk_free_bytes", "Its free space", space.available);
}

std::string Scrape::text() const { return prometheus::TextSerializer().Serialize(families_->all); }

}  // namespace varve::metrics
