#include "md/separate_forces.cuh"
using PairStyle = WithCoulomb<TabulatedPair, COULOMB_COEFFS>;
DEFINE_KERNELS(TabulatedPair, PairStyle)
