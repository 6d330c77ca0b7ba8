varve_test(blob varve_blob)
