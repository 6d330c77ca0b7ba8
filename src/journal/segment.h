#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "journal/journal.h"

// The names and fixed bytes of segment files, which are HDFS's.
namespace varve::journal {

// Layout version -63, which older JournalNodes can scan too, and no layout flags.
inline constexpr std::string_view kSegmentHeader("\xff\xff\xff\xc1\0\0\0\0", 8);

// What an open segment holds past its records.
inline constexpr char kFillByte = '\xff';

struct SegmentName {
  LogIndex first{};
  std::optional<LogIndex> last;  // once finalized

  // Nothing for any other file's name.
  static std::optional<SegmentName> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string path_in(const std::string& folder) const;
};

// An empty file whose name remembers what purged segments no longer can. Being only a name, it is
// changed atomically and on a full disk.
struct PurgeMark {
  LogIndex through{};
  std::uint64_t epoch = 0;  // of the writer that purged

  static std::optional<PurgeMark> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string path_in(const std::string& folder) const;
};

}  // namespace varve::journal
