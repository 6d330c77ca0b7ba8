varve_test(base varve_base varve_blob test_disk)
