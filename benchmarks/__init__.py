"""The measurements behind docs/results.md. Each runs as `python -m benchmarks.GROUP.NAME --data DIR`."""
