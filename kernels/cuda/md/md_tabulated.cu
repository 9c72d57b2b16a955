#include "md/fused_step.cuh"
DEFINE_KERNELS(TabulatedPair)
