"""Tables as people save them: read in any format, joined, interpreted and written."""
