#include "sph.cuh"
#include "sensors.cuh"
#include "survey.cuh"
