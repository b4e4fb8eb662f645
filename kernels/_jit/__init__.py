"""How kernels are compiled, cached and linked. Only this package touches Numba's private parts."""
