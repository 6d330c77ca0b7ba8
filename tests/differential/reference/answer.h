#pragma once

#include <vector>

#include "differential/reference/model.h"

namespace varve::reference {

struct Question {
  Form query;               // in map form
  std::vector<View> views;  // one for each source
  Forms args;
};

struct Answer {
  Forms rows;            // each a vector, whatever the find spec
  bool ordered = false;  // else any order will do
  bool single = false;   // any one of the rows will do
};

// Clauses must be written in an order in which they can run. Throws Unanswerable.
Answer answer(const Model& model, const Question& question);

}  // namespace varve::reference
