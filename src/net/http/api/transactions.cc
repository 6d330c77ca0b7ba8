#include <fmt/core.h>

#include "model/convert.h"
#include "net/http/api/answer.h"
#include "net/http/api/handlers.h"
#include "net/http/api/request.h"
#include "service/entities.h"
#include "service/follow.h"

namespace varve::net::api {
namespace {

using edn::Form;

constexpr Millis kQuickestHeartbeat = 100;
constexpr Millis kSlowestHeartbeat = 60'000;

// A Transaction's members, up to its datoms.
Result<Record> transaction_head(const Db& db, Position position, const Format& format) {
  VARVE_ASSIGN(service::Revision own, service::describe_transaction(db, position.t));
  return Record{{"t", count_form(position.t)},
                {"instant", position.t > 0 ? instant_form(own.instant) : Form()},
                {"position", Form::string(position_text(position))},
                {"metadata", format.value(std::move(own.metadata))}};
}

Status write_datoms(AnswerStream& out, const Schema& schema, const Datoms& datoms,
                    std::uint64_t limit) {
  out.name("datoms");
  out.begin_list();
  for (std::size_t row = 0; row < datoms.size() && row < limit; ++row) {
    const Datom datom = datoms[row];
    VARVE_TRY(out.item(Form::vector(
        {count_form(raw(datom.e)), Form::keyword(service::attribute_name(schema, datom.a)),
         out.format().value(to_form(datom.v)), Form::boolean(datom.added)})));
  }
  out.end_list();
  return {};
}

std::unexpected<Error> no_such_transaction(const Db& db, std::uint64_t t) {
  return fail(Code::kNotFound,
              fmt::format("there is no transaction {}; the latest is {}", t, db.basis()));
}

// Where a feed is asked to begin.
struct FeedStart {
  std::optional<std::string> after;
  std::optional<T> from;
};

// A server that is behind catches up first, so that it takes nothing for unknown that is only new.
Result<Position> position_before(const service::Host& host, const HttpCall& call,
                                 const FeedStart& start, const service::Freshness& freshness) {
  service::View view{path_argument(call, "db")};
  std::optional<Position> after;
  if (start.after) {
    VARVE_ASSIGN(after, position_in(*start.after));
    view.as_of = service::Moment{static_cast<std::int64_t>(std::min(after->t, kMaxSequence))};
  } else if (start.from) {
    view.as_of = service::Moment{static_cast<std::int64_t>(std::max<T>(*start.from, 1) - 1)};
  }
  VARVE_ASSIGN(const auto reading, open_reading(host, view, freshness, *call.request.stop));
  if (after) return *after;
  if (start.from > reading.t + 1) return no_such_transaction(reading.db, *start.from - 1);
  return reading.db.position(reading.t);
}

// One client's events.
class EventFeed {
 public:
  struct Settings {
    Format format;
    bool follows = true;
    Millis heartbeat = 0;
  };

  EventFeed(const service::Host& host, const HttpCall& call, const Settings& settings,
            HttpResponse::Chunks& chunks)
      : engine_(host.engine),
        call_(call),
        settings_(settings),
        chunks_(chunks),
        out_(call, settings.format, chunks) {}

  Status run(Position after) {
    start_ = after;
    const service::LogFollower follower = {
        [this](const Db& db, const Transaction& next) { return report(db, next); },
        [this](Position reached) { return idle(reached); }};
    const Cancellation& stop = *call_.request.stop;
    Status status = service::follow_log(engine_, path_argument(call_, "db"), after, follower, stop);
    if (status || !last_event_) return status;
    // The client has gone, or is to go on at another server.
    if (stop.cancelled()) return {};
    // What is held may end within an event, which must not reach the client as a whole one.
    if (within_event_) return status;
    std::ignore = out_.flush();  // it fails if the client has lost its right to these
    const HttpRequest in_json;
    std::string data = error_response(in_json, status.error()).body;
    std::erase(data, '\n');
    return chunks_.write("event: failure\ndata: " + data + "\n\n");
  }

 private:
  [[nodiscard]] Millis now() const { return engine_.options().clock->elapsed(); }

  void begin_event(std::string_view name, Position position) {
    out_.raw(fmt::format("event: {}\nid: {}\ndata: ", name, position_text(position)));
    out_.begin_record();
    within_event_ = true;
  }

  void end_event() {
    out_.end_record();
    out_.raw("\n\n");
    within_event_ = false;
    last_event_ = now();
  }

  void mark(std::string_view name, Position position) {
    begin_event(name, position);
    out_.members(
        {{"t", count_form(position.t)}, {"position", Form::string(position_text(position))}});
    end_event();
  }

  // A client that loses the stream before any transaction can then resume where it began.
  Status greet() {
    if (last_event_) return {};
    mark("heartbeat", start_);
    return out_.flush();
  }

  Status report(const Db& db, const Transaction& transaction) {
    VARVE_TRY(greet());
    VARVE_ASSIGN(const Position position, db.position(transaction.t));
    VARVE_ASSIGN(const Record head, transaction_head(db, position, settings_.format));
    begin_event("transaction", position);
    out_.members(head);
    VARVE_TRY(write_datoms(out_, db.schema(), transaction.datoms, UINT64_MAX));
    out_.members({{"truncated", Form::boolean(false)}});
    end_event();
    return {};
  }

  Result<bool> idle(Position reached) {
    VARVE_TRY(greet());
    if (!settings_.follows) {
      mark("end", reached);
    } else if (now() - *last_event_ >= settings_.heartbeat) {
      mark("heartbeat", reached);
    }
    VARVE_TRY(out_.flush());
    return settings_.follows;
  }

  engine::Engine& engine_;
  const HttpCall& call_;
  Settings settings_;
  HttpResponse::Chunks& chunks_;
  AnswerStream out_;
  Position start_;
  std::optional<Millis> last_event_;
  bool within_event_ = false;
};

}  // namespace

Result<HttpResponse> follow_transactions(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  FeedStart start{url.text("after"), url.count("from")};
  const EventFeed::Settings settings{
      {.style = url.style()},
      url.flag("follow", true),
      static_cast<Millis>(url.count("heartbeat", kQuickestHeartbeat, kSlowestHeartbeat)
                              .value_or(service::kHeartbeatInterval))};
  const service::Freshness freshness = url.freshness();
  VARVE_TRY(url.finish());
  if (const std::string_view id = call.request.header("last-event-id"); !id.empty()) {
    start.after = id;
  }
  VARVE_ASSIGN(const Position after, position_before(host, call, start, freshness));
  const auto produce = [&host, &call, settings, after](HttpResponse::Chunks& chunks) {
    return EventFeed(host, call, settings, chunks).run(after);
  };
  // nginx would otherwise hold events back.
  return HttpResponse{
      .headers = {{"Content-Type", "text/event-stream"}, {"X-Accel-Buffering", "no"}},
      .produce = produce,
      .endless = settings.follows};
}

Result<HttpResponse> get_transaction(const service::Host& host, const HttpCall& call) {
  Members url(call.request);
  const Format format = Format::of(call.request, url.style());
  const std::uint64_t limit = url.count("limit").value_or(UINT64_MAX);
  const service::Freshness freshness = url.freshness();
  VARVE_TRY(url.finish());
  const service::View view{path_argument(call, "db"), moment_in(path_argument(call, "t"))};
  if (!view.as_of) {
    return fail(Code::kInvalid, "a transaction is named by its t or by a time", "the URL",
                "write it like 42 or 2026-03-01T09:30:00Z");
  }
  VARVE_ASSIGN(auto reading, open_reading(host, view, freshness, *call.request.stop));
  if (!view.as_of->is_instant && std::cmp_greater(view.as_of->value, reading.t)) {
    return no_such_transaction(reading.db, view.as_of->value);
  }
  return respond_as_made(call, format, [&call, reading, limit](AnswerStream& out) -> Status {
    const Db& db = reading.snapshot->db;
    const T t = reading.t;
    VARVE_ASSIGN(const Position position, db.position(t));
    VARVE_ASSIGN(const Record head, transaction_head(db, position, out.format()));
    out.members(head);
    bool truncated = t > 0;  // each has its instant
    if (t == 0 || limit == 0) {
      out.members({{"datoms", Form::vector({})}});
    } else {
      const auto write = [&](const Transaction& transaction) {
        truncated = transaction.datoms.size() > limit;
        return write_datoms(out, db.schema(), transaction.datoms, limit);
      };
      VARVE_TRY(service::read_log(*reading.snapshot, t, t + 1, write, *call.request.stop));
    }
    out.members({{"truncated", Form::boolean(truncated)}});
    return {};
  });
}

}  // namespace varve::net::api
