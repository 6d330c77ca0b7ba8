varve_test(service varve_service varve_grpc)
