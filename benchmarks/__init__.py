"""Times the readers beside plain PyTorch versions of them: `python -m benchmarks.run`."""
