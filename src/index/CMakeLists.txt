varve_library(index varve_model varve_blob absl::inlined_vector)
