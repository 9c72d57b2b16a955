// Complex FFTs of a batch of lines in shared memory, by Stockham's algorithm, which needs no bit reversal.
// A length must have no prime factor above 5. All threads of a block work on one batch together.
#pragma once
#include "common/space.cuh"

DEVICE float2 operator+(float2 a, float2 b) { return make_float2(a.x + b.x, a.y + b.y); }
DEVICE float2 operator-(float2 a, float2 b) { return make_float2(a.x - b.x, a.y - b.y); }
DEVICE float2 operator*(float2 a, float s) { return make_float2(a.x * s, a.y * s); }
DEVICE float2 add_scaled(float2 a, float2 b, float s) {
    return make_float2(fmaf(b.x, s, a.x), fmaf(b.y, s, a.y));
}
DEVICE float2 times(float2 a, float2 b) {
    return make_float2(fmaf(a.x, b.x, -a.y * b.y), fmaf(a.x, b.y, a.y * b.x));
}

// Returns the quotient and the remainder, for a `number` below 2²⁰. Integer division is several times slower.
DEVICE uint2 divmod(u32 number, u32 by) {
    u32 quotient = (number + 0.5f) * reciprocal(by);
    return make_uint2(quotient, number - quotient * by);
}

// Calls `store(item, load(item))` for every `stride`th item from `first` on. It issues several loads before
// the first store, to hide their latency.
template <class Load, class Store>
DEVICE void copy_items(u32 first, u32 stride, u32 count, Load load, Store store) {
    constexpr u32 IN_FLIGHT = 4;
    for (; first < count; first += IN_FLIGHT * stride) {
        decltype(load(0)) loaded[IN_FLIGHT];
#pragma unroll
        for (u32 k = 0; k < IN_FLIGHT; k++) {
            if (first + k * stride < count) loaded[k] = load(first + k * stride);
        }
#pragma unroll
        for (u32 k = 0; k < IN_FLIGHT; k++) {
            if (first + k * stride < count) store(first + k * stride, loaded[k]);
        }
    }
}

// The discrete Fourier transform of 2, 3, 4 or 5 points, in place.
template <u32 Radix, bool Inverse>
DEVICE void butterfly(float2 (&p)[Radix]) {
    auto conjugate_pair = [&](u32 k, float2 even, float2 odd) {
        odd = Inverse ? make_float2(-odd.y, odd.x) : make_float2(odd.y, -odd.x);
        p[k] = even + odd, p[Radix - k] = even - odd;
    };
    float2 first = p[0], sum = p[1] + p[Radix - 1], difference = p[1] - p[Radix - 1];
    if constexpr (Radix == 2) {
        p[0] = first + p[1], p[1] = first - p[1];
    } else if constexpr (Radix == 3) {
        p[0] = first + sum;
        conjugate_pair(1, add_scaled(first, sum, -0.5f), difference * 0.866025404f);
    } else if constexpr (Radix == 4) {
        conjugate_pair(1, first - p[2], difference);
        p[0] = first + p[2] + sum, p[2] = first + p[2] - sum;
    } else {
        constexpr float COS_72 = 0.309016994f, SIN_72 = 0.951056516f, COS_144 = -0.809016994f,
                        SIN_144 = 0.587785252f;
        float2 inner_sum = p[2] + p[3], inner_difference = p[2] - p[3];
        p[0] = first + sum + inner_sum;
        conjugate_pair(1, add_scaled(add_scaled(first, sum, COS_72), inner_sum, COS_144),
                       add_scaled(difference * SIN_72, inner_difference, SIN_144));
        conjugate_pair(2, add_scaled(add_scaled(first, sum, COS_144), inner_sum, COS_72),
                       add_scaled(difference * SIN_144, inner_difference, -SIN_72));
    }
}

// A batch of lines in shared memory. Each stage of the FFT reads `values` and writes `spare`, then swaps
// them.
struct FftLines {
    float2 *roots, *values, *spare; // `roots` holds the twiddle factors exp(−2πi k / length)
    u32 length, bits;               // the batch has 2^bits lines

    // The stride between a line's points is odd, so that neither consecutive points of one line nor the same
    // point of all lines share a bank of shared memory.
    DEVICE FftLines(float2* memory, const float2* all_roots, u32 length, u32 bits)
        : roots(memory),
          values(memory + length),
          spare(values + length * (1 << bits | 1)),
          length(length),
          bits(bits) {
        for (u32 k = threadIdx.x; k < length; k += blockDim.x) roots[k] = all_roots[k];
    }
    DEVICE u32 place(u32 point, u32 line) const { return point * (1 << bits | 1) + line; }
    DEVICE float2& at(u32 point, u32 line) const { return values[place(point, line)]; }

    // One stage: combines transforms of length `done` into ones `Radix` times as long. `rest` is length /
    // done.
    template <u32 Radix, bool Inverse>
    DEVICE void stage(u32& done, u32& rest) {
        u32 share = length / Radix;
        rest /= Radix;
        for (u32 item = threadIdx.x; item < share << bits; item += blockDim.x) {
            u32 line = item & ((1 << bits) - 1), j = item >> bits, k = divmod(j, done).y;
            float2 points[Radix] = {at(j, line)};
#pragma unroll
            for (u32 r = 1; r < Radix; r++) {
                float2 root = roots[r * k * rest];
                points[r] = times(at(j + r * share, line), make_float2(root.x, Inverse ? -root.y : root.y));
            }
            butterfly<Radix, Inverse>(points);
#pragma unroll
            for (u32 r = 0; r < Radix; r++) spare[place((j - k) * Radix + k + r * done, line)] = points[r];
        }
        float2* old = values;
        values = spare, spare = old, done *= Radix;
        __syncthreads();
    }

    // Transforms every line. It begins and ends with a barrier. Neither direction is normalized.
    template <bool Inverse>
    DEVICE void transform() {
        __syncthreads();
        for (u32 done = 1, rest = length; rest > 1;) {
            if (rest % 4 == 0) stage<4, Inverse>(done, rest);
            else if (rest % 2 == 0) stage<2, Inverse>(done, rest);
            else if (rest % 3 == 0) stage<3, Inverse>(done, rest);
            else stage<5, Inverse>(done, rest);
        }
    }
};
