#include "md/separate_forces.cuh"
DEFINE_KERNELS(MixedLj<false>, MixedLj<false>)
