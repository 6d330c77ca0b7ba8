#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/import/foreign.h"

struct sqlite3;

namespace varve::transfer::sqlite {

// A file as it was when it was opened. Threads: one at a time.
class Database {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  static Result<std::shared_ptr<Database>> open(const std::string& path);

  // `argument` is bound to ?1, if `sql` has that.
  Status for_each_row(const std::string& sql, std::string_view argument,
                      const ForeignTable::RowVisitor& visit) const;
  // A small answer, as text. NULL is empty.
  [[nodiscard]] Result<Rows> rows(const std::string& sql, std::string_view argument = {}) const;

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  [[nodiscard]] std::unexpected<Error> last_error() const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> handle_;
};

}  // namespace varve::transfer::sqlite
