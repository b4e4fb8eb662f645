"""The results file. docs/deploying/file-format.md describes it and why it survives a crash."""
