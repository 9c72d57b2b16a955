#include "md/bonded.cuh"
DEFINE_KERNELS(TabulatedPair, TabulatedPair)
