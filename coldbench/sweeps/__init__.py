"""Many runs: sweep files, the matrix and its summaries."""
