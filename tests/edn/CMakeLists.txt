varve_test(edn varve_edn)
