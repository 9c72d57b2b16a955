#include "sph.cuh"
