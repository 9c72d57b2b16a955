#include "bonded.cuh"
using Law = ChargedLaw<MixedLaw<false>, FEW_TERMS>;
DEFINE_KERNELS(MixedLaw<false>, Law)

// Bounds for more threads than it has hold it to 64 registers, which leaves some for the mesh's transforms beside it.
extern "C" __global__ void __launch_bounds__(512, 2) quick_step(const __grid_constant__ Space space, const __grid_constant__ Dynamics dynamics) {
    QuickLaw::stage(dynamics.law);
    add_listed<QuickLaw, false>(space, dynamics);
}
