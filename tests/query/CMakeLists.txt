varve_test(query varve_query varve_tx)
