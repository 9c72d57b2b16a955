// Times the four parts of one exchange of ghosts on a GPU that does nothing else. Ranks that share a GPU cannot
// measure them, since each waits for the kernels of the others.
//
//   nvcc -O2 -std=c++17 -arch=native -I kernels/cuda benches/halo.cu -o halo && ./halo
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "neighbor/ghosts.cu"

void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

// The median of 101 times, in microseconds.
template <class Queue>
float microseconds(Queue queue) {
    cudaEvent_t start, end;
    check(cudaEventCreate(&start)), check(cudaEventCreate(&end));
    std::vector<float> times(101);
    for (float& time : times) {
        check(cudaEventRecord(start));
        queue();
        check(cudaEventRecord(end)), check(cudaEventSynchronize(end)), check(cudaGetLastError());
        check(cudaEventElapsedTime(&time, start, end));
    }
    std::sort(times.begin(), times.end());
    return 1000 * times[50];
}

// The subdomain is a cube of `edge`³ atoms, stored row by row. Its outer three layers are sent, at 16 bytes an atom.
void time_exchange(u32 edge) {
    constexpr u32 LAYERS = 3, WORDS = 4, THREADS_PER_BLOCK = 256;
    auto is_outer = [&](u32 coordinate) { return coordinate < LAYERS || coordinate >= edge - LAYERS; };
    u32 atoms = edge * edge * edge;
    std::vector<u32> indices;
    for (u32 k = 0; k < atoms; k++)
        if (is_outer(k % edge) || is_outer(k / edge % edge) || is_outer(k / edge / edge))
            indices.push_back(k);
    u32 count = indices.size(), blocks = (count * WORDS - 1) / THREADS_PER_BLOCK + 1;
    size_t bytes = size_t(4) * WORDS * count;

    u32 *positions, *sent, *contents, *on_host;
    check(cudaMalloc(&positions, size_t(4) * WORDS * atoms)), check(cudaMalloc(&sent, 4 * count));
    check(cudaMalloc(&contents, bytes)), check(cudaMallocHost(&on_host, bytes));
    check(cudaMemcpy(sent, indices.data(), 4 * count, cudaMemcpyHostToDevice));
    GhostMessage message = {{{positions, WORDS, WORDS}}, sent, contents, count, WORDS};
    float pack = microseconds([&] { pack_ghosts<<<blocks, THREADS_PER_BLOCK>>>(message); });
    float down = microseconds([&] { cudaMemcpyAsync(on_host, contents, bytes, cudaMemcpyDeviceToHost); });
    float up = microseconds([&] { cudaMemcpyAsync(contents, on_host, bytes, cudaMemcpyHostToDevice); });
    float unpack = microseconds([&] { unpack_ghosts<<<blocks, THREADS_PER_BLOCK>>>(message); });
    std::printf("%u atoms, %.2f MB, in µs: pack %.0f, copy to the host %.0f, copy back %.0f, unpack %.0f\n",
                atoms, bytes / 1e6, pack, down, up, unpack);
}

int main() {
    for (u32 edge : {100, 200, 464}) time_exchange(edge);
}
