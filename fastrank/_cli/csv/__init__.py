"""Tables as people save them, in CSV or Parquet: read, joined, interpreted and written."""
