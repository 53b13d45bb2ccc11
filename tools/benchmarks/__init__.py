"""One benchmark per topic, each with a `main()`: `python -m tools.benchmarks.TOPIC`."""
