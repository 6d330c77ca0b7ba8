varve_test(tx varve_tx)
