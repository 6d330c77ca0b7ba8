#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "net/http/route.h"
#include "service/answer_forms.h"
#include "service/json/style.h"
#include "service/reading.h"

namespace varve::net::api {

using service::count_form;
using service::instant_form;
using service::record_form;
using service::text_or_nil;

// An answer's members, in order.
using Record = std::vector<service::Field>;

// `t`, `instant` and `basis_t`, and then `more`.
Result<Record> reading_record(const service::Reading& reading, Record more = {});

// "timeline-t".
std::string position_text(Position position);
Result<Position> position_in(std::string_view text);

// How an answer is written.
struct Format {
  static Format of(const HttpRequest& request, service::JsonStyle style = {}) {
    return {prefers_edn(request), style};
  }

  // A value of the data, as opposed to the answer's own members, made ready for text().
  [[nodiscard]] edn::Form value(edn::Form form) const;
  [[nodiscard]] std::string text(const edn::Form& form) const;

  bool is_edn = false;
  service::JsonStyle style = service::JsonStyle::kPlain;
};

HttpResponse respond(const HttpRequest& request, Record record, unsigned status = 200);

// Writes an answer as it is made. It holds back what it has until that is large, so that most
// failures come before the head and get their proper status. It stops once the caller may no longer
// read the database. Ownership: the call and the chunks must outlive it.
class AnswerStream {
 public:
  AnswerStream(const HttpCall& call, Format format, HttpResponse::Chunks& chunks)
      : call_(call), format_(format), chunks_(chunks) {}

  [[nodiscard]] const Format& format() const { return format_; }

  void begin_record() { begin('{'); }
  void end_record() { end('}'); }
  void begin_list() { begin('['); }
  void end_list() { end(']'); }
  // In a record: the name of what comes next, or whole members.
  void name(std::string name);
  void members(const Record& record);
  // A member's value or a list's item, as a form or in the format's text.
  Status item(const edn::Form& form) { return item_text(format_.text(form)); }
  Status item_text(std::string_view text);

  // Text outside any record.
  void raw(std::string_view text);
  Status flush();
  // Ends a body that has begun so that it cannot be parsed, and says why.
  void break_off(const Error& error);

 private:
  void separate();
  void begin(char opener);
  void end(char closer);

  const HttpCall& call_;
  Format format_;
  HttpResponse::Chunks& chunks_;
  std::string held_;
  bool needs_separator_ = false;
  bool has_sent_ = false;
};

// An answer that is one record, whose members `write` gives. `call` must outlive it.
HttpResponse respond_as_made(const HttpCall& call, Format format,
                             std::function<Status(AnswerStream&)> write);

}  // namespace varve::net::api
