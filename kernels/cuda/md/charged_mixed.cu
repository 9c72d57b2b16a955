#include "md/separate_forces.cuh"
using PairStyle = WithCoulomb<MixedLj<false>, FEW_COULOMB_COEFFS>;
DEFINE_KERNELS(MixedLj<false>, PairStyle)

DEFINE_FAST_STEP(false)
