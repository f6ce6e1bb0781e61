"""`abl bench`: the experiments of Yang et al. (AAAI 2024), rerun."""
