#include "md/fused_step.cuh"
DEFINE_KERNELS(UniformLj<true>)
