"""The split, the selection of variables and the resource limits of a training."""
