varve_test(index varve_index)
