// For Lennard-Jones with a switched potential or force, as in the CHARMM force fields.
#include "md/separate_forces.cuh"
using PairStyle = WithCoulomb<SwitchedLj, COULOMB_COEFFS>;
DEFINE_KERNELS(SwitchedLj, PairStyle)
DEFINE_FAST_STEP(true)
