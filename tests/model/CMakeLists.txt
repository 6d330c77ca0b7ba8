varve_test(model varve_model)
