#include "bonded.cuh"
DEFINE_KERNELS(MixedLaw<false>, MixedLaw<false>)
