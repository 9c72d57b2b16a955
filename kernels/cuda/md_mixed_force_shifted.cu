#include "md.cuh"
DEFINE_KERNELS(MixedLaw<true>)
