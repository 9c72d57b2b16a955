#include "bonded.cuh"
DEFINE_KERNELS(TabulatedLaw, TabulatedLaw)
