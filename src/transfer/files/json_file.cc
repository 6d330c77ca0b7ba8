#include "transfer/files/json_file.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "transfer/files/json_cursor.h"
#include "transfer/files/json_parser.h"

namespace varve::transfer::files {
namespace {

class JsonBlock final : public Block {
 public:
  [[nodiscard]] std::span<const std::uint64_t> lines() const override { return lines_; }

  std::span<Cell> cells(std::size_t field) override {
    cells_.assign(lines_.size(), {});
    if (field >= fields_.size()) return cells_;
    for (const Entry& entry : fields_[field]) {
      cells_[entry.row] = {std::string_view(text_).substr(entry.offset, entry.size), entry.kind};
    }
    return cells_;
  }

  void add_row(std::uint64_t line) { lines_.push_back(line); }

  // False if the newest row already has that field.
  bool add_cell(std::size_t field, Cell cell) {
    if (field >= fields_.size()) fields_.resize(field + 1);
    const std::size_t row = lines_.size() - 1;
    if (!fields_[field].empty() && fields_[field].back().row == row) return false;
    fields_[field].push_back({row, text_.size(), cell.text.size(), cell.kind});
    text_ += cell.text;
    return true;
  }

  [[nodiscard]] bool full(std::size_t fields) const {
    return lines_.size() >= kMaxBlockRows || lines_.size() * fields >= kMaxBlockCells ||
           text_.size() >= kBlockBytes;
  }

  Status flush(const RecordFile::Visitor& visit) {
    if (!lines_.empty()) VARVE_TRY(visit(*this));
    lines_.clear();
    text_.clear();
    for (std::vector<Entry>& entries : fields_) entries.clear();
    return {};
  }

 private:
  struct Entry {
    std::size_t row;
    std::size_t offset;
    std::size_t size;
    Cell::Kind kind;
  };

  std::vector<std::uint64_t> lines_;
  std::string text_;
  std::vector<std::vector<Entry>> fields_;
  std::vector<Cell> cells_;
};

// An array that may hold rows, in the outermost object or in an object within it.
struct ArrayMember {
  std::vector<std::size_t> places;  // among the members of each object on the way
  std::string key;                  // theirs, joined by dots
  bool empty = false;
};

class JsonFile final : public RecordFile {
 public:
  JsonFile(TextFile& file, std::size_t max_nesting) : file_(file), parser_(max_nesting) {}

  [[nodiscard]] const std::vector<std::string>& headings() const override { return headings_; }
  [[nodiscard]] char delimiter() const override { return 0; }
  [[nodiscard]] std::string where(std::uint64_t line) const override {
    return fmt::format("{} {}", by_record_ ? "record" : "line", line);
  }

  Status find_rows(Format format, const FileOptions& options) {
    const std::string& wanted_key = options.json_array;
    JsonCursor cursor(file_);
    VARVE_ASSIGN(const int first, cursor.peek());
    if (first == JsonCursor::kEnd && format != Format::kJsonLines)
      return fail(Code::kInvalid, "it is empty", file_.input->name());
    in_array_ = first == '[';
    if (first == '{' && (format != Format::kJsonLines || !wanted_key.empty()))
      VARVE_TRY(find_array(cursor, wanted_key));
    // Lines tell records apart unless they share one.
    std::vector<std::uint64_t> lines;
    VARVE_TRY(each_object(2, [&](std::uint64_t line, std::string_view) {
      lines.push_back(line);
      return Status();
    }));
    by_record_ = lines.size() == 2 && lines[0] == lines[1];
    // An empty array names no columns, yet it can stand for a table that has some.
    if (in_array_ && lines.empty()) {
      for (const auto& [name, type] : options.existing) headings_.push_back(name);
    }
    return {};
  }

  Status read(const Visitor& visit) override {
    JsonBlock block;
    std::uint64_t count = 0;
    VARVE_TRY(each_object(UINT64_MAX, [&](std::uint64_t line, std::string_view text) -> Status {
      const std::uint64_t place = by_record_ ? ++count : line;
      if (!parser_.parse(text)) {
        return malformed(
            by_record_ ? place : line + count_line_ends(text.substr(0, parser_.problem_offset())));
      }
      VARVE_TRY(add_record(block, place));
      return block.full(headings_.size()) ? block.flush(visit) : Status();
    }));
    return block.flush(visit);
  }

 private:
  [[nodiscard]] std::string place(std::uint64_t line) const {
    return fmt::format("{}, {}", file_.input->name(), where(line));
  }

  [[nodiscard]] std::unexpected<Error> malformed(std::uint64_t line) const {
    return fail(Code::kInvalid, fmt::format("this is not valid JSON: {}", parser_.problem()),
                place(line));
  }

  Result<std::string> take_key(JsonCursor& cursor) {
    VARVE_ASSIGN(const int first, cursor.peek());
    if (first != '"') return cursor.unexpected("a key in double quotes");
    VARVE_ASSIGN(const std::string_view text, cursor.take_value());
    if (!parser_.parse_value(text)) return malformed(cursor.line());
    std::string key(parser_.cells()[0].text);
    VARVE_TRY(cursor.expect(':', "a colon"));
    return key;
  }

  // Visits the items of a list whose opening bracket has been passed. A last comma does no harm.
  template <typename Visit>
  static Status each_item(JsonCursor& cursor, char closer, Visit visit) {
    while (true) {
      VARVE_ASSIGN(const bool closed, cursor.skip(closer));
      if (closed) return {};
      VARVE_ASSIGN(const bool more, visit());
      if (!more) return {};
      VARVE_ASSIGN(const bool comma, cursor.skip(','));
      if (!comma) return cursor.expect(closer, fmt::format("a comma or {}", closer));
    }
  }

  // Counts in `members` those that are not objects themselves.
  Status list_arrays(JsonCursor& cursor, const ArrayMember& outer, std::vector<ArrayMember>& arrays,
                     std::size_t& members) {
    constexpr std::size_t kMostListed = 100;
    constexpr std::size_t kDeepest = 4;
    std::size_t place = 0;
    VARVE_TRY(cursor.expect('{', "an object"));
    return each_item(cursor, '}', [&]() -> Result<bool> {
      VARVE_ASSIGN(const std::string key, take_key(cursor));
      ArrayMember member{outer.places, outer.places.empty() ? key : outer.key + '.' + key};
      member.places.push_back(place++);
      VARVE_ASSIGN(const int opener, cursor.peek());
      if (opener == '{' && member.places.size() < kDeepest) {
        VARVE_TRY(list_arrays(cursor, member, arrays, members));
        return true;
      }
      ++members;
      VARVE_ASSIGN(const bool array, cursor.skip('['));
      VARVE_ASSIGN(const int first, cursor.peek());
      member.empty = first == ']';
      // Nested arrays must not crowd out those of the outermost object.
      const std::size_t most = outer.places.empty() ? 2 * kMostListed : kMostListed;
      if (array && (first == '{' || member.empty) && arrays.size() < most)
        arrays.push_back(std::move(member));
      const auto skip_value = [&]() -> Result<bool> {
        VARVE_TRY(cursor.skip_value());
        return true;
      };
      if (!array) return skip_value();
      VARVE_TRY(each_item(cursor, ']', skip_value));
      return true;
    });
  }

  Status find_array(JsonCursor& cursor, const std::string& wanted_key) {
    std::size_t members = 0;
    std::vector<ArrayMember> arrays;
    VARVE_TRY(list_arrays(cursor, {}, arrays, members));
    VARVE_ASSIGN(const int next, cursor.peek());
    if (next != JsonCursor::kEnd) return {};
    std::erase_if(arrays, [&](const ArrayMember& array) {
      return wanted_key.empty() ? array.empty && members > 1 : array.key != wanted_key;
    });
    std::size_t depth = SIZE_MAX;
    for (const ArrayMember& array : arrays) depth = std::min(depth, array.places.size());
    std::erase_if(arrays, [&](const ArrayMember& array) { return array.places.size() > depth; });
    if (arrays.size() > 1) {
      const auto key = [](std::string* out, const ArrayMember& array) { *out += shown(array.key); };
      return fail(Code::kInvalid,
                  "it holds several arrays of objects: " + absl::StrJoin(arrays, ", ", key),
                  file_.input->name(), "choose one with --json-array");
    }
    if (arrays.empty()) {
      if (!wanted_key.empty()) {
        return fail(Code::kInvalid,
                    fmt::format("it has no array of objects under {}", shown(wanted_key)),
                    file_.input->name(), "check --json-array");
      }
      file_.notes.emplace_back("it is one object, which is taken as one row");
      return {};
    }
    in_array_ = true;
    path_ = arrays[0].places;
    file_.notes.push_back(fmt::format(
        "the rows are those of {}{}", shown(arrays[0].key),
        members > 1 ? ", and the rest is left out (--input-format jsonl takes it all as one row)"
                    : ""));
    return {};
  }

  Status enter_array(JsonCursor& cursor) {
    for (const std::size_t place : path_) {
      VARVE_TRY(cursor.expect('{', "an object"));
      for (std::size_t member = 0; member < place; ++member) {
        VARVE_TRY(take_key(cursor));
        VARVE_TRY(cursor.skip_value());
        VARVE_TRY(cursor.expect(',', "a comma"));
      }
      VARVE_TRY(take_key(cursor));
    }
    return cursor.expect('[', "an array");
  }

  template <typename Visit>
  Status each_object(std::uint64_t most, Visit visit) {
    JsonCursor cursor(file_);
    const auto visit_next = [&]() -> Result<bool> {
      VARVE_ASSIGN(const int first, cursor.peek());
      if (first != '{') return cursor.unexpected("an object");
      const std::uint64_t line = cursor.line();
      VARVE_ASSIGN(const std::string_view text, cursor.take_value());
      VARVE_TRY(visit(line, text));
      return --most > 0;
    };
    if (in_array_) {
      VARVE_TRY(enter_array(cursor));
      VARVE_TRY(each_item(cursor, ']', visit_next));
    }
    while (most > 0 && path_.empty()) {
      VARVE_ASSIGN(const int next, cursor.peek());
      if (next == JsonCursor::kEnd) break;
      if (in_array_) return cursor.unexpected("nothing after the array");
      VARVE_TRY(visit_next());
      VARVE_TRY(cursor.skip(','));
    }
    return {};
  }

  Status add_record(JsonBlock& block, std::uint64_t line) {
    block.add_row(line);
    const std::span<const std::string_view> keys = parser_.keys();
    const std::span<const Cell> cells = parser_.cells();
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const std::size_t field =
          i < headings_.size() && headings_[i] == keys[i] ? i : field_of(keys[i]);
      if (field >= kMaxFields) {
        return fail(Code::kLimit, fmt::format("the rows have over {} different keys", kMaxFields),
                    place(line), "put keys that are data into a nested object");
      }
      if (!block.add_cell(field, cells[i])) {
        return fail(Code::kInvalid, fmt::format("the key {} is given twice", shown(keys[i])),
                    place(line), "remove one of them");
      }
    }
    return {};
  }

  std::size_t field_of(std::string_view key) {
    const auto [found, added] =
        fields_.try_emplace(absl::string_view(key.data(), key.size()), headings_.size());
    if (added) headings_.emplace_back(key);
    return found->second;
  }

  TextFile& file_;
  JsonParser parser_;
  bool in_array_ = false;
  std::vector<std::size_t> path_;  // to the array, if objects hold it
  bool by_record_ = false;
  std::vector<std::string> headings_;
  absl::flat_hash_map<std::string, std::size_t> fields_;
};

}  // namespace

Result<bool> starts_like_json(TextFile& file, bool claimed) {
  JsonCursor cursor(file);
  VARVE_ASSIGN(const int first, cursor.peek());
  if (first == JsonCursor::kEnd || first == '/' || first == '`') return claimed;
  if (first != '[' && first != '{') return false;
  VARVE_TRY(cursor.skip(static_cast<char>(first)));
  VARVE_ASSIGN(const int second, cursor.peek());
  // A heading may be in brackets.
  return claimed ||
         std::string_view(first == '[' ? "{[]\"" : "\"}").contains(static_cast<char>(second));
}

Result<std::unique_ptr<RecordFile>> open_json(TextFile& file, Format format,
                                              const FileOptions& options) {
  auto json = std::make_unique<JsonFile>(file, options.limits.max_nesting);
  VARVE_TRY(json->find_rows(format, options));
  return json;
}

}  // namespace varve::transfer::files
