"""CSV files as people save them: read as text, then as numbers, labels and scores."""
