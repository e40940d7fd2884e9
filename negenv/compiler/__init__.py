"""Executors, which run pure functions of a batched state either eagerly or as compiled kernels.

`executor` is the eager executor and the interface, and the compiled executor is in `inductor`. `adaptive`
switches between them, and `layout` partitions a batch into tiles. Nothing here depends on game rules.
"""
