#include "md/separate_forces.cuh"
using PairStyle = WithCoulomb<MixedLj<false>, FEW_COULOMB_COEFFS>;
DEFINE_KERNELS(MixedLj<false>, PairStyle)

// The launch bounds allow more threads than are launched. That limits the kernel to 64 registers per thread,
// which leaves enough for PME's FFT kernels to run beside it.
extern "C" __global__ void __launch_bounds__(512, 2)
    fast_step(const __grid_constant__ Space space, const __grid_constant__ MdArgs md) {
    FastLjCoulomb::stage(md.pair);
    add_pair_forces<FastLjCoulomb, false>(space, md);
}
