#include <fmt/core.h>

#include "cli/client/client_command.h"
#include "cli/client/show.h"
#include "cli/input/input.h"
#include "cli/values.h"
#include "edn/text.h"

namespace varve::cli {
namespace {

// EDN from the command line, or from standard input for "-".
Result<service::Source> edn_argument(const std::string& text, std::string origin) {
  if (text != "-") return service::Source{.bytes = text, .origin = std::move(origin)};
  VARVE_ASSIGN(std::string bytes, read_text(text));
  return service::Source{.bytes = std::move(bytes), .origin = file_label(text)};
}

// No value is a symbol, so one would quietly match nothing.
Status refuse_bare_word(const service::Source& input) {
  const auto form = edn::read(input.bytes);
  if (!form || !form->is(edn::Kind::kSymbol)) return {};
  return fail(Code::kInvalid, form->text() + " is a symbol, not a string", input.origin,
              fmt::format("keep the quotes from the shell: '\"{}\"'", form->text()));
}

Result<service::View> parse_source(std::string_view text) {
  const std::size_t at = text.find('@');
  service::View view{std::string(text.substr(0, at))};
  if (at == std::string_view::npos) return view;
  VARVE_ASSIGN(view.as_of, parse_moment(text.substr(at + 1)));
  return view;
}

class QueryCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {database_argument(view_.database),
            argument("QUERY", "Datalog, as EDN; - is standard input", text_),
            {"ARG", "", "EDN for each input of :in after $; rules are the one for %", into(inputs_),
             Parameter::Use::kRepeated},
            as_of_option(view_.as_of),
            {"--since", "T|TIME", "Only what was added after this transaction or time",
             into(view_.since, parse_moment)},
            flag("--history", "Every assertion and retraction", view_.history),
            {"--source", "DB[@T|TIME]", "The database for the next $name of :in",
             onto(query_.sources, parse_source), Parameter::Use::kRepeated},
            {"--fuel", "N", "Fail after reading this many datoms", into(query_.fuel, parse_count)},
            flag("--explain", "Show the plan instead of running it", explain_)};
  }

  Status prepare(engine::Options& /*options*/) override {
    query_.sources.insert(query_.sources.begin(), view_);
    VARVE_ASSIGN(query_.query, edn_argument(text_, "query"));
    for (const std::string& input : inputs_) {
      const std::string origin = fmt::format("argument {}", query_.args.size() + 1);
      VARVE_ASSIGN(query_.args.emplace_back(), edn_argument(input, origin));
      VARVE_TRY(refuse_bare_word(query_.args.back()));
    }
    return {};
  }

  Status execute(const Session& session) override {
    return explain_ ? show_plan(session, query_) : show_query(session, query_);
  }

  service::View view_;
  std::string text_;
  std::vector<std::string> inputs_;
  bool explain_ = false;
  service::Query query_;
};

class PullCommand final : public ClientCommand {
  Parameters own_parameters() override {
    return {database_argument(view_.database),
            argument("PATTERN", "What to show, as EDN; - is standard input", pattern_),
            entity_argument(entity_), as_of_option(view_.as_of)};
  }

  Status execute(const Session& session) override {
    VARVE_ASSIGN(const service::Source pattern, edn_argument(pattern_, "pattern"));
    return show_pull(session, view_, pattern, {.bytes = entity_, .origin = "entity"});
  }

  service::View view_;
  std::string pattern_;
  std::string entity_;
};

const Registration kQueryCommand(
    {"query", "Run a Datalog query on the present or the past",
     "varve query lakes '[:find ?n :in $ ?min :where [?l :lake/depth ?d] [(> ?d ?min)] "
     "[?l :lake/name ?n]]' 10",
     make<QueryCommand>});
const Registration kPullCommand({"pull", "Show an entity and those that it refers to",
                                 R"(varve pull lakes '[*]' '[:lake/name "Tarn"]')",
                                 make<PullCommand>});

}  // namespace
}  // namespace varve::cli
