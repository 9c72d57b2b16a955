// The kernels of a rebuild, in the order in which they run.
#include "sort.cuh"
#include "muster.cuh"
#include "lists.cuh"
