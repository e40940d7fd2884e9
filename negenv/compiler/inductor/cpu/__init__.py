"""The CPU's part of the back end: FX passes, recorded kernel calls, and their replay on OpenMP threads."""
