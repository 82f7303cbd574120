"""Many shapes, each as a share of its limit and against the fastest peer, worst first. Run by `make bench-sweep`."""
