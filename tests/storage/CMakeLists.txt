varve_test(storage varve_storage varve_tx)
