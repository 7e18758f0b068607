"""Estimators of mutual information, for independent rows.

`pair` serves one column against another (`ranked`) by neighbours, helped by a fitted `curve` or a
`gaussian` model where one holds. `chain` serves any columns under any conditions: it sums what the
other side adds to each `column_density`, in the columns themselves or in their `variates`.
"""
