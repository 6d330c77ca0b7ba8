#include "net/http/api/answer.h"

#include <fmt/core.h>

#include <charconv>

#include "edn/json.h"
#include "edn/text.h"
#include "net/http/api/request.h"

namespace varve::net::api {
namespace {

using edn::Form;

constexpr std::size_t kHeldAnswerBytes = 256 * kKiB;

std::pair<std::string, std::string> content_type_of(const Format& format) {
  return {"Content-Type", format.is_edn ? "application/edn" : "application/json"};
}

}  // namespace

Result<Record> reading_record(const service::Reading& reading, Record more) {
  VARVE_ASSIGN(const std::optional<Millis> instant, service::instant_of(reading.db, reading.t));
  more.insert(more.begin(), {{"t", count_form(reading.t)},
                             {"instant", instant_form(instant)},
                             {"basis_t", count_form(reading.db.basis())}});
  return more;
}

std::string position_text(Position position) {
  return fmt::format("{:016x}-{}", varve::raw(position.timeline), position.t);
}

Result<Position> position_in(std::string_view text) {
  constexpr int kHex = 16;
  std::uint64_t timeline = 0;
  T t = 0;
  const char* const dash = std::from_chars(text.begin(), text.end(), timeline, kHex).ptr;
  if (dash != text.end()) std::from_chars(dash + 1, text.end(), t);
  const Position position{TimelineId{timeline}, t};
  if (position_text(position) == text) return position;
  return fail(Code::kInvalid, "the place to resume from is not a position", {},
              "give an event's id as it came, or begin at a t with `from`");
}

Form Format::value(Form form) const {
  return is_edn ? std::move(form) : service::in_style(std::move(form), style);
}

std::string Format::text(const Form& form) const {
  return is_edn ? edn::print(form) : edn::to_json(form);
}

HttpResponse respond(const HttpRequest& request, Record record, unsigned status) {
  const Format format = Format::of(request);
  return {.status = status,
          .headers = {content_type_of(format)},
          .body = format.text(record_form(std::move(record))) + '\n'};
}

void AnswerStream::separate() {
  if (std::exchange(needs_separator_, true)) held_ += format_.is_edn ? ' ' : ',';
}

void AnswerStream::begin(char opener) {
  separate();
  held_ += opener;
  needs_separator_ = false;
}

void AnswerStream::end(char closer) {
  held_ += closer;
  needs_separator_ = true;
}

void AnswerStream::name(std::string name) {
  separate();
  held_ += format_.is_edn ? edn::print(Form::keyword(std::move(name))) + ' '
                          : edn::to_json(Form::string(std::move(name))) + ':';
  needs_separator_ = false;
}

void AnswerStream::members(const Record& record) {
  for (const auto& [member, form] : record) {
    name(member);
    separate();
    held_ += format_.text(form);
  }
}

Status AnswerStream::item_text(std::string_view text) {
  if (held_.size() >= kHeldAnswerBytes) VARVE_TRY(flush());
  separate();
  held_ += text;
  return {};
}

void AnswerStream::raw(std::string_view text) {
  held_ += text;
  needs_separator_ = false;
}

Status AnswerStream::flush() {
  VARVE_TRY(call_.gate.check(call_.caller, service::Operation::kRead, path_argument(call_, "db")));
  if (held_.empty()) return {};
  has_sent_ = true;
  Status written = chunks_.write(held_);
  held_.clear();
  return written;
}

void AnswerStream::break_off(const Error& error) {
  // If the client has gone, there is nobody to tell.
  if (has_sent_) std::ignore = chunks_.write('\n' + error_response(call_.request, error).body);
}

HttpResponse respond_as_made(const HttpCall& call, Format format,
                             std::function<Status(AnswerStream&)> write) {
  const auto produce = [&call, format, write = std::move(write)](HttpResponse::Chunks& chunks) {
    AnswerStream out(call, format, chunks);
    out.begin_record();
    Status status = write(out);
    if (status) {
      out.end_record();
      out.raw("\n");
      status = out.flush();
    }
    if (!status) out.break_off(status.error());
    return status;
  };
  return {.headers = {content_type_of(format)}, .produce = produce};
}

}  // namespace varve::net::api
