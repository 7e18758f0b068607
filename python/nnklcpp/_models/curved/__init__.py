"""Ridges, funnels and other curved distributions, taken apart one column at a time.

`pairs` finds which columns bend or widen which others, and `axes` turns the rows until they do so
along single columns. `triangular` then takes each such column's mean and spread out of it, with the
conditional model. Entropy uses that map as it is. `factors` builds a log density ratio on it.
"""
