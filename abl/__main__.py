"""`python -m abl`, which `torchrun -m abl train ...` needs."""

from abl.cli.main import main

main()
