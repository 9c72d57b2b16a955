// Copies a small result to the host's memory, where the host is waiting for it: see `src/cuda/mailbox.rs`.
#include "common/space.cuh"

// One block. The ticket is written last, and tells the host that the words are complete.
extern "C" __global__ void post(const u32* words, u32 count, u32* copy, volatile u32* posted, u32 ticket) {
    for (u32 k = threadIdx.x; k < count; k += blockDim.x) copy[k] = words[k];
    __syncthreads();
    if (threadIdx.x) return;
    __threadfence_system();
    *posted = ticket;
}
