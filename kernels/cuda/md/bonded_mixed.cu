#include "md/bonded.cuh"
DEFINE_KERNELS(MixedLj<false>, MixedLj<false>)
