"""What `make gpu-check` runs, from an unpacked bundle. docs/cuda.md describes it."""
