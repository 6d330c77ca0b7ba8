#pragma once

#include <string>

#include "db/db.h"
#include "differential/reference/answer.h"

// Each function describes how the product differs from the reference, or returns nothing.
// The first line of such a fault says what kind it is.
namespace varve::test {

std::string compare_commits(const Result<reference::Committed>& actual,
                            const std::optional<reference::Committed>& expected);

std::string compare_answers(const Db& db, const reference::Question& question,
                            const reference::Answer& expected);

}  // namespace varve::test
