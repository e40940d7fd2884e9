"""Reads a demand trace: a CSV file with the number of arrivals in each interval."""
