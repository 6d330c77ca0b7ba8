#include <algorithm>
#include <array>

#include "net/http/api/answer.h"
#include "net/http/api/handlers.h"
#include "net/http/api/request.h"
#include "service/queries.h"

namespace varve::net::api {
namespace {

using edn::Form;

constexpr std::size_t kMostQuerySources = 64;

// Ownership: it points into itself, so it stays where it is made.
struct AskedQuery {
  std::vector<service::Reading> readings;
  std::vector<Db> dbs;
  std::optional<service::TypedQuery> typed;
  service::Query query;
  std::uint64_t limit = UINT64_MAX;
  bool as_rows = false;
};

service::View view_among(Members& members, std::string database) {
  return {std::move(database), members.moment("as_of"), members.moment("since"),
          members.flag("history")};
}

// Views of one database share a snapshot, so that they agree with each other.
Status add_source(const service::Host& host, const HttpCall& call, const Form& source,
                  std::vector<service::Reading>& readings) {
  Members members(source, "sources");
  const service::View view =
      view_among(members, members.text("database").value_or(path_argument(call, "db")));
  VARVE_TRY(members.finish());
  VARVE_TRY(call.gate.check(call.caller, service::Operation::kRead, view.database));
  const auto same = std::ranges::find_if(readings, [&](const service::Reading& other) {
    return other.view.database == view.database;
  });
  VARVE_ASSIGN(service::Reading reading, same != readings.end()
                                             ? service::open_reading(same->snapshot, view)
                                             : open_reading(host, view, {}, *call.request.stop));
  readings.push_back(std::move(reading));
  return {};
}

Result<std::shared_ptr<const AskedQuery>> read_query(const service::Host& host,
                                                     const HttpCall& call) {
  const Limits& limits = host.engine.options().limits;
  const service::Notation notation = notation_of_body(call.request);
  auto asked = std::make_shared<AskedQuery>();
  VARVE_ASSIGN(const Form body, read_body(call.request, limits));
  Members members(body, "body");
  const Form& given = members.required("query");
  const std::span<const Form> args = members.list("args");
  const service::View view = view_among(members, path_argument(call, "db"));
  const std::span<const Form> sources = members.list("sources");
  asked->limit = members.count("limit").value_or(UINT64_MAX);
  asked->as_rows = members.flag("as_rows");
  const service::Freshness freshness = members.freshness();
  VARVE_TRY(members.finish());
  const bool is_text = given.is(edn::Kind::kString);
  if (!is_text && notation == service::Notation::kJson) {
    return fail(Code::kInvalid, "query must be a string of EDN", "body");
  }
  if (sources.size() > kMostQuerySources) {
    return fail(Code::kLimit,
                "a query may have at most " + std::to_string(kMostQuerySources) + " sources");
  }

  VARVE_ASSIGN(auto first, open_reading(host, view, freshness, *call.request.stop));
  asked->readings.push_back(std::move(first));
  for (const Form& source : sources) VARVE_TRY(add_source(host, call, source, asked->readings));
  for (const service::Reading& reading : asked->readings) asked->dbs.push_back(reading.db);
  service::Source text = is_text ? service::Source{.bytes = given.text(), .origin = "query"}
                                 : service::source_of(given, "query");
  VARVE_ASSIGN(asked->typed,
               service::TypedQuery::read(std::move(text), args, notation, asked->dbs, limits));
  asked->query = asked->typed->query();
  for (const service::Reading& reading : asked->readings) {
    asked->query.sources.push_back(reading.view);
  }
  return asked;
}

// Writes the members that follow from a query's results.
class ResultWriter {
 public:
  ResultWriter(const AskedQuery& asked, AnswerStream& out) : asked_(asked), out_(out) {}

  Status run(const engine::Engine& engine, const Cancellation& stop) {
    const query::Sink sink = {[this](const query::Header& header) { return begin(header); },
                              [this](const query::Rows& rows) { return take(rows); }};
    Status status = service::run_query(engine, asked_.query, asked_.dbs,
                                       service::Arguments::kSeparate, sink, stop);
    if (!truncated_) VARVE_TRY(std::move(status));
    if (is_list()) {
      out_.end_list();
    } else if (count_ == 0) {
      VARVE_TRY(out_.item({}));
    }
    out_.members({{"count", count_form(count_)}, {"truncated", Form::boolean(truncated_)}});
    return {};
  }

 private:
  [[nodiscard]] bool is_list() const {
    return layout_.shape == query::Shape::kRelation || layout_.shape == query::Shape::kCollection;
  }

  Status begin(const query::Header& header) {
    constexpr auto kShapeNames = std::to_array({"relation", "collection", "tuple", "scalar"});
    if (!asked_.as_rows) layout_ = header;
    std::vector<Form> columns;
    for (const std::string& column : header.columns) columns.push_back(Form::string(column));
    std::vector<Form> types;
    for (const std::optional<ValueType> type : asked_.typed->column_types(header)) {
      types.push_back(type ? text_or_nil(type_name(*type)) : Form());
    }
    out_.members({{"shape", Form::string(kShapeNames[raw(header.shape)])},
                  {"columns", Form::vector(std::move(columns))},
                  {"types", Form::vector(std::move(types))}});
    out_.name("result");
    if (is_list()) out_.begin_list();
    return {};
  }

  Status take(const query::Rows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row, ++count_) {
      truncated_ = count_ == asked_.limit;
      if (truncated_) return fail(Code::kCancelled, {});  // without a cause, it counts as done
      VARVE_TRY(out_.item(out_.format().value(rows.item(layout_, row))));
    }
    return {};
  }

  const AskedQuery& asked_;
  AnswerStream& out_;
  query::Header layout_;
  std::uint64_t count_ = 0;
  bool truncated_ = false;
};

}  // namespace

Result<HttpResponse> run_query(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  const Format format = Format::of(call.request, url.style());
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(auto asked, read_query(host, call));
  return respond_as_made(call, format, [&host, &call, asked](AnswerStream& out) -> Status {
    VARVE_ASSIGN(const Record when, reading_record(asked->readings.front()));
    out.members(when);
    return ResultWriter(*asked, out).run(host.engine, *call.request.stop);
  });
}

Result<HttpResponse> explain(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  url.style();  // so that a client can send both routes the same request
  VARVE_TRY(url.finish());
  VARVE_ASSIGN(const auto asked, read_query(host, call));
  VARVE_ASSIGN(std::string plan, service::explain(host.engine, asked->query, asked->dbs));
  VARVE_ASSIGN(Record record,
               reading_record(asked->readings.front(), {{"plan", Form::string(std::move(plan))}}));
  return respond(call.request, std::move(record));
}

}  // namespace varve::net::api
