"""From batches as submitted to one labelled matrix of samples x genes, in log2."""
