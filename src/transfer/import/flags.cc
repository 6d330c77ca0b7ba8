#include "transfer/import/flags.h"

#include <algorithm>
#include <ranges>

#include "transfer/files/names.h"

namespace varve::transfer::importer {
namespace {

struct FlagSyntax {
  std::string_view name;
  std::string_view shape;
  bool has_value;
  bool has_list;
};

constexpr FlagSyntax kKeySyntax = {"--key", "COL[,COL]", false, true};
constexpr FlagSyntax kTypeSyntax = {"--type", "COL=TYPE", true, false};
constexpr FlagSyntax kRefSyntax = {"--ref", "COL=TABLE", true, true};

// False if `word` names no column, or a second table.
bool add_column(ColumnFlag& flag, std::string_view word, const std::vector<Input>& inputs) {
  if (const std::size_t dot = word.find('.'); dot != std::string_view::npos) {
    const std::string table = snake_case(word.substr(0, dot));
    if (std::ranges::count(inputs, table, &Input::table) != 0) {
      if (!flag.table.empty() && flag.table != table) return false;
      flag.table = table;
      word.remove_prefix(dot + 1);
    }
  }
  flag.columns.push_back(snake_case(word));
  return !flag.columns.back().empty() && std::ranges::count(flag.columns, flag.columns.back()) == 1;
}

Result<ColumnFlag> parse_flag(const FlagSyntax& syntax, std::string_view text,
                              const std::vector<Input>& inputs) {
  ColumnFlag flag{.text = std::string(syntax.name) + ' ' + std::string(text)};
  bool good = !text.empty();
  if (syntax.has_value) {
    const std::size_t equals = text.rfind('=');
    good = equals != std::string_view::npos && equals != 0;
    flag.value = text.substr(equals + 1);
    text = text.substr(0, equals);
  }
  for (const auto word : std::views::split(text, syntax.has_list ? ',' : '\0')) {
    good = good && add_column(flag, std::string_view(word.begin(), word.end()), inputs);
  }
  if (good) return flag;
  return fail(Code::kInvalid, "this does not name distinct columns of one table", flag.text,
              "write " + std::string(syntax.name) + ' ' + std::string(syntax.shape));
}

Result<std::vector<ColumnFlag>> parse_each(const FlagSyntax& syntax,
                                           const std::vector<std::string>& texts,
                                           const std::vector<Input>& inputs) {
  std::vector<ColumnFlag> flags;
  for (const std::string& text : texts) {
    VARVE_ASSIGN(flags.emplace_back(), parse_flag(syntax, text, inputs));
  }
  // Those that name their table come last, and so win.
  std::ranges::stable_partition(flags, [](const ColumnFlag& flag) { return flag.table.empty(); });
  return flags;
}

}  // namespace

Result<Flags> parse_flags(const ImportOptions& options, const std::vector<Input>& inputs) {
  Flags flags;
  VARVE_ASSIGN(flags.keys, parse_each(kKeySyntax, options.keys, inputs));
  VARVE_ASSIGN(flags.types, parse_each(kTypeSyntax, options.types, inputs));
  VARVE_ASSIGN(flags.references, parse_each(kRefSyntax, options.references, inputs));
  for (const ColumnFlag& flag : flags.types) {
    if (const auto type = parse_column_type(flag.value); !type) {
      return fail(Code::kInvalid, type.error().cause, flag.text, type.error().remedy);
    }
  }
  return flags;
}

std::optional<std::vector<std::size_t>> apply_flag(ColumnFlag& flag, std::string_view table,
                                                   const SourceTable& source) {
  if (!flag.table.empty() && flag.table != table) return std::nullopt;
  std::vector<std::size_t> places;
  for (const std::string& name : flag.columns) {
    const auto found = std::ranges::find(source.columns, name, &SourceColumn::name);
    if (found == source.columns.end()) return std::nullopt;
    places.push_back(static_cast<std::size_t>(found - source.columns.begin()));
  }
  flag.used = true;
  return places;
}

}  // namespace varve::transfer::importer
