#include "cli/client/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "cli/client/show.h"
#include "cli/output/commits.h"
#include "cli/output/output.h"
#include "cli/text.h"
#include "cli/values.h"
#include "edn/instant.h"
#include "edn/syntax.h"
#include "edn/text.h"
#include "service/loader.h"

namespace varve::cli {
namespace {

constexpr std::array kQuerySections{":find", ":with", ":in",       ":where", ":keys",
                                    ":strs", ":syms", ":order-by", ":limit", ":offset"};
constexpr std::array kOperations{":db/id", ":db/add", ":db/retract", ":db/retractEntity",
                                 ":db/cas"};

constexpr std::string_view kIdentsQuery = "[:find [?i ...] :where [_ :db/ident ?i]]";
constexpr std::string_view kSchemaQuery = R"(
  [:find ?i ?type ?cardinality ?unique ?doc :keys attribute type cardinality unique doc
   :where [?a :db/ident ?i] [?a :db/valueType ?type] [(>= ?a 100)]
          [(get-else $ ?a :db/cardinality :db.cardinality/one) ?cardinality]
          [(get-else $ ?a :db/unique "") ?unique] [(get-else $ ?a :db/doc "") ?doc]
   :order-by ?i])";

constexpr std::string_view kFormsHelp =
    "[:find ...] [ARG...]    Run a query; its inputs begin on its last line\n"
    "[{...} [:db/add ...]]   Commit a transaction\n";

bool is_query(const edn::Form& form) {
  if (form.is(edn::Kind::kMap)) return form.find("find") != nullptr;
  return form.is_sequence() && !form.items().empty() &&
         form.items().front().is(edn::Kind::kKeyword) &&
         std::ranges::count(kQuerySections, ':' + form.items().front().text()) > 0;
}

std::string moment_label(std::string_view name, const std::optional<service::Moment>& moment) {
  if (!moment) return {};
  return fmt::format(
      " {} {}", name,
      moment->is_instant ? edn::format_instant(moment->value) : std::to_string(moment->value));
}

std::string place_of_source(const service::Source& source) {
  return source.origin + ", " + edn::place_of(source.start);
}

}  // namespace

struct Console::Directive {
  std::string_view name;
  std::string_view arguments;
  std::size_t least;
  std::size_t most;
  std::string_view help;
  Status (*run)(Console&, Words);
};

std::span<const Console::Directive> Console::directives() {
  static constexpr auto kAll = std::to_array<Directive>({
      {":pull", "PATTERN ENTITY", 2, 2, "Show an entity",
       [](Console& c, Words w) { return show_pull(c.session_, c.view_, w[0], w[1]); }},
      {":changes", "ENTITY", 1, 1, "Show each change to an entity",
       [](Console& c, Words w) { return show_history(c.session_, c.view_.database, w[0]); }},
      {":log", "[T]", 0, 1, "Show the transactions from T on",
       [](Console& c, Words w) -> Status {
         VARVE_ASSIGN(const T from, w.empty() ? 1 : parse_count(w[0].bytes));
         return show_log(c.session_, c.view_.database, from, false);
       }},
      {":explain", "QUERY [ARG...]", 1, std::numeric_limits<std::size_t>::max(),
       "Show a query's plan",
       [](Console& c, Words w) { return show_plan(c.session_, c.query_of(w)); }},
      {":schema", "", 0, 0, "List the attributes",
       [](Console& c, Words) {
         return show_query(c.session_, {{{c.view_.database}}, {std::string(kSchemaQuery)}});
       }},
      {":stats", "", 0, 0, "Count datoms and entities",
       [](Console& c, Words) { return show_stats(c.session_, c.view_); }},
      {":as-of", "T|TIME", 1, 1, "Read the database as it was then",
       [](Console& c, Words w) { return into(c.view_.as_of, parse_moment)(w[0].bytes); }},
      {":since", "T|TIME", 1, 1, "Read only what was added after then",
       [](Console& c, Words w) { return into(c.view_.since, parse_moment)(w[0].bytes); }},
      {":history", "[on|off]", 0, 1, "Read every assertion and retraction",
       [](Console& c, Words w) {
         return into(c.view_.history, parse_switch)(w.empty() ? "on" : w[0].bytes);
       }},
      {":current", "", 0, 0, "Read the present again",
       [](Console& c, Words) {
         c.view_ = {c.view_.database};
         return Status();
       }},
      {":format", "FORMAT", 1, 1, "table, json, edn or csv",
       [](Console& c, Words w) { return into(c.session_.format, parse_format)(w[0].bytes); }},
      {":help", "", 0, 0, "Show this list",
       [](Console&, Words) {
         std::string text(kFormsHelp);
         for (const Directive& d : directives()) {
           text += fmt::format("{:<24}{}\n", fmt::format("{} {}", d.name, d.arguments), d.help);
         }
         return write_out(text);
       }},
      {":quit", "", 0, 0, "Leave; so does Ctrl-D",
       [](Console& c, Words) {
         c.quit_ = true;
         return Status();
       }},
  });
  return kAll;
}

Console::Console(const Session& session, std::string database, std::string origin)
    : session_(session), view_{std::move(database)}, origin_(std::move(origin)) {}

Status Console::feed(std::string_view line) {
  splitter_.feed(line);
  while (auto piece = splitter_.next()) {
    statement_.push_back({std::move(piece->text), false, origin_, piece->start});
  }
  if (splitter_.pending_bytes() > session_.limits.max_transaction_bytes) {
    restart();
    quit_ = true;  // what follows would be read from the middle of a form
    return fail(Code::kLimit, "a statement is larger than --max-transaction-bytes", origin_,
                "check its brackets and quotes");
  }
  if (in_statement() || statement_.empty()) return {};
  VARVE_TRY(run(std::exchange(statement_, {})));
  return flush_out();
}

Status Console::finish() {
  const auto rest = splitter_.finish();
  if (!rest) return {};
  return fail(Code::kInvalid, "the input ends inside this form",
              origin_ + ", " + edn::place_of(rest->start), "check its brackets and quotes");
}

void Console::restart() {
  splitter_ = {};
  statement_.clear();
}

std::string Console::prompt() const {
  const std::string name = view_.database + moment_label("as-of", view_.as_of) +
                           moment_label("since", view_.since) + (view_.history ? " history" : "");
  return in_statement() ? std::string(name.size(), ' ') + "-> " : name + "=> ";
}

std::vector<std::string> Console::vocabulary() const {
  std::vector<std::string> words(kQuerySections.begin(), kQuerySections.end());
  words.insert(words.end(), kOperations.begin(), kOperations.end());
  for (const Directive& directive : directives()) words.emplace_back(directive.name);
  const auto add = [&](std::span<const edn::Form> cells) {
    words.push_back(printable(edn::print(cells.front())));
    return Status();
  };
  // If this fails, so will the statement, which then says why.
  static_cast<void>(session_.service.query({{{view_.database}}, {std::string(kIdentsQuery)}},
                                           {[](const query::Header&) { return Status(); }, add},
                                           Cancellation()));
  return words;
}

Status Console::run(Words words) {
  const service::Source& first = words.front();
  if (edn::closer_of(first.bytes.front()) != 0) return run_forms(words);
  std::string name = first.bytes.starts_with(':') ? first.bytes : ':' + first.bytes;
  if (name == ":exit") name = ":quit";
  const auto all = directives();
  const auto directive = std::ranges::find(all, name, &Directive::name);
  if (directive == all.end()) {
    return fail(Code::kInvalid, quote(first.bytes) + " is not a query, transaction or command",
                place_of_source(first), "see :help");
  }
  const Words arguments = words.subspan(1);
  if (arguments.size() < directive->least || arguments.size() > directive->most) {
    return fail(
        Code::kInvalid,
        fmt::format("{} takes {}", name, directive->most == 0 ? "nothing" : directive->arguments),
        place_of_source(first));
  }
  return directive->run(*this, arguments);
}

Status Console::run_forms(Words words) {
  const service::Source& first = words.front();
  VARVE_ASSIGN(
      const edn::Form form,
      in_file(edn::read(first.bytes, {session_.limits.max_nesting, first.start}), origin_));
  if (is_query(form)) return show_query(session_, query_of(words));
  const auto items = form.items();
  if (words.size() == 1 && items.size() == 3 && items[0].is_symbol("pull")) {
    return show_pull(session_, view_, {edn::print(items[1]), false, "pattern"},
                     {edn::print(items[2]), false, "entity"});
  }
  return transact(words);
}

Status Console::transact(Words words) {
  if (view_.as_of || view_.since || view_.history) {
    return fail(Code::kInvalid, "a view of the past cannot be written to",
                place_of_source(words.front()), "return to the present with :current");
  }
  service::Loader loader(session_.service, {view_.database}, commit_printer(session_.format));
  for (const service::Source& forms : words) VARVE_TRY(loader.add(forms));
  return loader.flush();
}

service::Query Console::query_of(Words words) const {
  return {{view_}, words.front(), {words.begin() + 1, words.end()}};
}

}  // namespace varve::cli
