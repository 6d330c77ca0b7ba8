#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/http/route.h"
#include "service/json/style.h"
#include "service/reading.h"
#include "service/typed_query.h"

namespace varve::net::api {

// The path's {name}.
const std::string& path_argument(const HttpCall& call, std::string_view name);

// EDN only if its Content-Type says so, since curl calls any body a form.
service::Notation notation_of_body(const HttpRequest& request);
Result<edn::Form> read_body(const HttpRequest& request, const Limits& limits);

// A t or an RFC 3339 time.
std::optional<service::Moment> moment_in(std::string_view text);

// The named values of a request: its URL's parameters, or the members of a map in its body. One
// that is null counts as absent. So does one that is ill-formed, which finish() then refuses.
class Members {
 public:
  explicit Members(const HttpRequest& request);
  // `place` is for errors. `map` must outlive it.
  Members(const edn::Form& map, std::string place);
  Members(const Members&) = delete;
  Members& operator=(const Members&) = delete;
  ~Members() = default;

  const edn::Form* optional(std::string_view name);
  const edn::Form& required(std::string_view name);
  std::span<const edn::Form> list(std::string_view name);
  std::optional<std::string> text(std::string_view name);
  bool flag(std::string_view name, bool usual = false);
  std::optional<std::uint64_t> count(std::string_view name, std::uint64_t least = 0,
                                     std::uint64_t most = INT64_MAX);
  std::optional<service::Moment> moment(std::string_view name);
  // `min_t`, `wait` and `sync`.
  service::Freshness freshness();
  // `values`.
  service::JsonStyle style();

  // Also refuses a name that was not asked for: a misspelt `expected_basis` must not go unnoticed.
  [[nodiscard]] Status finish() const;

 private:
  void refuse(std::string_view name, std::string_view wanted);

  edn::Form parameters_;
  const edn::Form* map_ = &parameters_;
  std::string place_ = "the URL";
  std::vector<std::string_view> asked_;
  std::optional<Error> error_;
};

}  // namespace varve::net::api
