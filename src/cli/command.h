#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

// To add a command, add a file to commands/ that holds a Command and its Registration.
namespace varve::cli {

// Takes one value as the user wrote it. Code::kInvalid counts as wrong usage.
using Setter = std::function<Status(std::string_view)>;

struct Parameter {
  enum class Use : std::uint8_t { kOptional, kRequired, kRepeated, kFlag };

  std::string_view name;   // "--as-of", or "DB" for a positional argument
  std::string_view value;  // what help calls an option's value; "DIR" marks a folder
  std::string_view help;
  Setter set;
  Use use = Use::kOptional;
  const char* variable = nullptr;  // of the environment; stands in for a missing option
  std::string_view section = "Options";
};
// They are set in this order, wherever they stand on the command line.
using Parameters = std::vector<Parameter>;

Setter into(std::string& target);
Setter into(std::vector<std::string>& target);
template <typename Target, typename Parse>
Setter into(Target& target, Parse parse) {
  return [&target, parse = std::move(parse)](std::string_view text) -> Status {
    VARVE_ASSIGN(target, parse(text));
    return {};
  };
}

// Adds each value to a list.
template <typename Item, typename Parse>
Setter onto(std::vector<Item>& list, Parse parse) {
  return [&list, parse = std::move(parse)](std::string_view text) -> Status {
    VARVE_ASSIGN(Item item, parse(text));
    list.push_back(std::move(item));
    return {};
  };
}
// Text for a message's field: neither empty, nor anything but UTF-8.
Setter into_utf8(std::string& target);

// A required positional argument.
Parameter argument(std::string_view name, std::string_view help, std::string& target);
Parameter flag(std::string_view name, std::string_view help, bool& target);
void append(Parameters& parameters, Parameters more, std::string_view section);
// Setting the parameter now also puts its name in `given`, for an error about where it applies.
void note_use(Parameter& parameter, std::string_view& given);

class Command {
 public:
  virtual ~Command() = default;
  // Their setters write into this object.
  virtual Parameters parameters() = 0;
  // Refuses parameters that do not go together, as wrong usage.
  [[nodiscard]] virtual Status validate() const { return {}; }
  virtual Status run() = 0;
};

struct Listing {
  std::string_view name;  // "status", "db create"
  std::string_view summary;
  std::string_view example;
  std::unique_ptr<Command> (*make)() = nullptr;  // null for a group of commands, such as "db"
};

template <typename Kind>
std::unique_ptr<Command> make() {
  return std::make_unique<Kind>();
}

// Lists a command when the program starts.
struct Registration {
  explicit Registration(const Listing& listing) noexcept;
};

// By name, so a group comes before its commands.
std::vector<Listing> listings();

}  // namespace varve::cli
