// The kernels that integrate and measure a system whose only forces are many-body and external ones.
#include "md/fused_step.cuh"
MD_KERNEL(step, 64) { step_with<NoPairs>(space, md, 0); }
MD_KERNEL(measure, 64) { measure_with<NoPairs>(space, md); }
