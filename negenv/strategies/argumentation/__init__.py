"""Components that generate, select and interpret arguments. They act only if the protocol has arguments."""
