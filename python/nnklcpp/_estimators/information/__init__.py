"""Estimators of mutual information, for independent rows.

`pair` serves one column against another, by neighbours. `chain` serves any columns under any
conditions, by the conditional model; `variates` finds the coordinates in which it may be simpler.
"""
