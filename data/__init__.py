"""Shipped study files and the papers' small tables. Installs as `fastrank._data`."""
