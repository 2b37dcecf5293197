"""Fast CPU optimizers for PyTorch. simdop.optim has them, and simdop.checkpoint moves a run to and from Go."""
