varve_test(engine varve_engine test_disk)
