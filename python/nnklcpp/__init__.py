"""Nearest-neighbour estimates of how far apart two samples' distributions are."""
