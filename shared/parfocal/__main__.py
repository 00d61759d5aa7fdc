"""`python -m parfocal`: the same as the `parfocal` command."""

from parfocal.cli import main

main()
