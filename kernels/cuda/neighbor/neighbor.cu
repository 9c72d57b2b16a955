// The kernels of a neighbor-list rebuild, in the order in which they run.
#include "neighbor/sort.cuh"
#include "neighbor/cut_tiles.cuh"
#include "neighbor/assign_lanes.cuh"
#include "neighbor/lists.cuh"
#include "neighbor/shared_lists.cuh"
