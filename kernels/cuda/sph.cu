#include "sph.cuh"
#include "sensors.cuh"
