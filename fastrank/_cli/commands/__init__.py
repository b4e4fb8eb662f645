"""One module for each command. Each has `add_parser`, and imports heavy modules late."""
