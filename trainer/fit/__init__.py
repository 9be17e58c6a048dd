"""Gradient fits of one network: in floats, aware of quantisation, pruned, or by the classical rules."""
