#include "md.cuh"
DEFINE_KERNELS(MixedLaw<false>)
