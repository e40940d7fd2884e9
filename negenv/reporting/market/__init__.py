"""The results of an open market, as plain data, terminal tables and an HTML page."""
