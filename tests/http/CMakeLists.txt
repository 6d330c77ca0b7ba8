varve_test(http varve_http)
