varve_test(cli varve_cli)
