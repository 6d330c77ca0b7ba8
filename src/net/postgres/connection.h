#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "transfer/postgres/postgres.h"

namespace varve::net {

bool is_postgres_url(std::string_view text);

// libpq's variables and password file fill in what the URL leaves out.
Result<std::shared_ptr<transfer::PostgresConnection>> connect_postgres(const std::string& url);

}  // namespace varve::net
