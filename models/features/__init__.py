"""The evidence that the fused engine weighs beside the HMM."""
