// The translation unit of all SPH kernels.
#include "sph/passes.cuh"
#include "sph/pressure_gauges.cuh"
#include "sph/measure.cuh"
