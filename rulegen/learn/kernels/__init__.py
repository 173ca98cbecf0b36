"""The numba loops of training. `layout` describes the arrays that they share."""
