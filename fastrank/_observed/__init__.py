"""AUC, ROC curves, DeLong's test and the fusers, on the user's own scores."""
