varve_test(table varve_table varve_tx)
