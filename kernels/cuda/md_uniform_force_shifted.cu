#include "md.cuh"
DEFINE_KERNELS(UniformLaw<true>)
