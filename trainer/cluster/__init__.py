"""Where training runs: threads and MPI ranks, stops and checkpoints."""
