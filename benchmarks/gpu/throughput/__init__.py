"""Training throughput of whole networks beside PyTorch, with every batch from host memory."""
