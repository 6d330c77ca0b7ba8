varve_test(transfer varve_transfer test_disk)
