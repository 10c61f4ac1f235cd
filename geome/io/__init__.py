"""Reading and writing data. Every reader gives one AnnData for each batch: see `batch`."""
