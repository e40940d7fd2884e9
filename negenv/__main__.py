"""`python -m negenv`, which is how torchrun starts it."""

from negenv.cli import main

main()
