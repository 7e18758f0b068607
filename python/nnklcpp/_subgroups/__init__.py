"""Subgroups: rules of up to three conditions, and counts of events inside them.

Everything here takes `rows`: a float matrix with NaN where a value is missing, in which a category
is the code of its level. No fit keeps a row, or a value that only a few rows share.

- `bins` cuts each column into legible ranges or common levels, and `rules` joins conditions.
- `residuals` predicts each numeric column from the others, which makes small faults plain.
- `catalog` fixes rules on a reference and counts them in any batch, for the monitor.
- `search` finds the rules in which two `stacked` samples differ. `outcomes` are what may change,
  `candidates` proposes and judges rules by their `evidence`, and `findings` are what it reports.
- `recount` counts findings in every row of a source, of which the search saw a sample.
- `shares` divides a divergence among the columns, by the `terms` that tell the samples apart.
- `subgroup` is the public result, and `describe` words its change.
"""
