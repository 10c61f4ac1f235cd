"""From sources to one labelled matrix.

Each source becomes `parts`. `scale` brings a part to log2, `genes`
gives its rows their columns, and `pooling` stacks the parts into the AnnData of `pooled`. `labels`
and `duplicates` then work on that.
"""
