#include "bonded.cuh"
using Law = ChargedLaw<TabulatedLaw, TERMS>;
DEFINE_KERNELS(TabulatedLaw, Law)
