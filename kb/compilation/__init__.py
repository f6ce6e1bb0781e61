"""Rules compiled into an exact arithmetic circuit. `docs/compilation.md` tells the whole way.

`nodes` grounds each clause and tabled call into `diagrams`. `factor_graph` turns these into small
tables, with the label's `patterns` on top. `elimination` joins the tables, and records the sums
and products on a `tape`. `compiler` runs them all.
"""
