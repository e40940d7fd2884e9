"""The GPU's part of the back end: Inductor's options, FX passes and CUDA graphs."""
