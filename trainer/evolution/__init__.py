"""Differential evolution of integer weights, on islands that exchange migrants."""
