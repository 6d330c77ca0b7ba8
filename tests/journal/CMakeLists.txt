varve_test(journal varve_journal test_disk)
