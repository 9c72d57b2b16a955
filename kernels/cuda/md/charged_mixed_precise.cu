// For a tight Ewald tolerance, which needs the whole Coulomb polynomial.
#include "md/separate_forces.cuh"
using PairStyle = WithCoulomb<MixedLj<false>, COULOMB_COEFFS>;
DEFINE_KERNELS(MixedLj<false>, PairStyle)
