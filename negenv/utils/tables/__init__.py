"""Tables as people save them: cells, CSV rows, numbers, dates and encodings."""
