"""One module for each subcommand. It imports torch only when it runs, so that `--help` is fast."""
