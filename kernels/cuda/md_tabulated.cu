#include "md.cuh"
DEFINE_KERNELS(TabulatedLaw)
