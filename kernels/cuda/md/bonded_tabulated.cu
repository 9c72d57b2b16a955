#include "md/separate_forces.cuh"
DEFINE_KERNELS(TabulatedPair, TabulatedPair)
