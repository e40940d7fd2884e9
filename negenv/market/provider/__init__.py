"""`negenv/Provider-v0`: a provider with a data centre negotiates with a stream of consumers."""
