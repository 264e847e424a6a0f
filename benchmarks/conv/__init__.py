"""The convolution benchmarks: their layers, and each library's way to run them."""
