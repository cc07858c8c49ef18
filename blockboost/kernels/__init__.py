"""What every numba kernel is built from: vector operations, memory, hash tables and Arrow buffers."""
