"""Markets: several bilateral threads, each one environment of the kernel, with batched state around them."""
