"""The results file. docs/file-format.md describes it and why it survives a crash."""
