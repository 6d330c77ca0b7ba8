varve_test(log varve_log)
