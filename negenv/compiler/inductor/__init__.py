"""The Inductor back end. It is the only package with private torch imports, ctypes or OpenMP.

The calling process records a function's operators (`tracing`) and looks for their code in the cache (`build`,
`cache`). If it is missing, a `worker` process converts the trace to an FX graph (`lowering`), compiles it
(`compilation`) and compares it with eager code (`verification`). `cpu` and `cuda` load and run the result.

The entry points are `executor.InductorExecutor`, `sharded.ShardedFunction` and, for users' functions,
`plugins`. Importing Inductor takes seconds, so on a CPU only the worker does.
"""
