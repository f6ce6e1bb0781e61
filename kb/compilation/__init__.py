"""Rules compiled into an arithmetic circuit. `docs/compilation.md` tells what compiles.

The clauses are grounded into `diagrams`, by running them (`nodes`) or by `symbolic` execution.
`factor_graph` turns these into small tables, with the label's `patterns` on top. `contraction` has
`elimination` join the tables, and record the sums and products on a `tape`. `strategy` tries these
ways in turn, and `compiler` caches the result.
"""
