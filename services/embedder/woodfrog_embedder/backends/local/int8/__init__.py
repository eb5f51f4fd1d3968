"""The fast path on a CPU: a kernel in C that multiplies matrices in 8-bit integers."""
