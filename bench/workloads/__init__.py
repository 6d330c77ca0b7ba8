"""Each module here is a workload of its name, with `run(settings) -> Iterator[Figure]`."""
