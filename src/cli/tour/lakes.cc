#include "cli/tour/lakes.h"

#include <absl/time/civil_time.h>
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

namespace varve::cli::tour {
namespace {

struct Lake {
  std::string_view name;
  double depth;
  int altitude;
  std::string_view outflow;
};

constexpr std::array<Lake, 6> kLakes{{{"Tarn", 12.5, 610, "Long Mere"},
                                      {"Crag Water", 44.0, 480, "Long Mere"},
                                      {"Long Mere", 31.0, 220, "Mill Pool"},
                                      {"Heron Pond", 2.6, 140, "Mill Pool"},
                                      {"Mill Pool", 4.2, 90, "Reed Lagoon"},
                                      {"Reed Lagoon", 7.8, 2, ""}}};
constexpr std::size_t kDaysOfReadings = 365;

std::string date_of(std::size_t day) {
  return absl::FormatCivilTime(absl::CivilDay(2025, 1, 1) + static_cast<absl::civil_diff_t>(day));
}

// High lakes are colder, and deep ones follow the seasons less.
double celsius(const Lake& lake, std::size_t day) {
  const auto time = static_cast<double>(day);
  const double season = -std::cos(2 * std::numbers::pi * (time - 30) / kDaysOfReadings);
  const double weather = std::sin(time / 3 + lake.depth) * 0.7;
  return 13 - lake.altitude / 200.0 + season * (9.5 - lake.depth / 10) + weather;
}

std::size_t reading_id(std::size_t day, std::size_t lake) { return day * kLakes.size() + lake + 1; }

}  // namespace

std::string lakes_csv() {
  std::string text = "name,depth,altitude,outflow\n";
  for (const Lake& lake : kLakes) {
    text += fmt::format("{},{:.1f},{},{}\n", lake.name, lake.depth, lake.altitude, lake.outflow);
  }
  return text;
}

std::string readings_csv() {
  std::string text = "id,lake,day,celsius\n";
  for (std::size_t day = 0; day < kDaysOfReadings; ++day) {
    for (std::size_t i = 0; i < kLakes.size(); ++i) {
      text += fmt::format("{},{},{},{:.1f}\n", reading_id(day, i), kLakes[i].name, date_of(day),
                          celsius(kLakes[i], day));
    }
  }
  return text;
}

std::string later_readings(std::size_t day) {
  day += kDaysOfReadings;
  std::string text = R"([{:db/id "datomic.tx" :db/doc "buoys"})";
  for (std::size_t i = 0; i < kLakes.size(); ++i) {
    text += fmt::format(R"( {{:reading/id {} :reading/lake [:lake/name "{}"])"
                        R"( :reading/day #inst "{}" :reading/celsius {:.1f}}})",
                        reading_id(day, i), kLakes[i].name, date_of(day), celsius(kLakes[i], day));
  }
  return text + "]\n";
}

}  // namespace varve::cli::tour
