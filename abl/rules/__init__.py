"""With the network fixed: the final weights, the evidence for each rule, and its verdict."""
