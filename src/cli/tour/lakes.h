#pragma once

#include <cstddef>
#include <string>

// The tour's data: invented lakes, and a year of their temperatures. It is the same in every run.
namespace varve::cli::tour {

std::string lakes_csv();
std::string readings_csv();

// A transaction, as a line of EDN, with the readings of the `day`th day after that year, from 0.
std::string later_readings(std::size_t day);

}  // namespace varve::cli::tour
