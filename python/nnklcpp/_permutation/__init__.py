"""What every resampling test is built from, whatever its statistic.

pool
    The rows of all samples as *nodes*, one for each record, with each column's ranks.
graph, regions, events, features
    What statistics are summed over: the nodes' neighbours, sets of nodes, and functions of them.
    They are built without a look at which sample a node is from, so all resamples share them.
labels
    Which sample each node is from, and how that is drawn anew under the null hypothesis.
signs
    Random signs in place of a permutation, for weighted and dependent rows.
resampling
    The loop over resamples, and the p-values.
"""
