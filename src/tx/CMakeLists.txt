varve_library(tx varve_db fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::inlined_vector)
