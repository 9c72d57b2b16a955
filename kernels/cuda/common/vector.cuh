// Operators on three-vectors, for formulas outside the hot loops.
#pragma once
#include "common/space.cuh"

#define VECTOR_ARITHMETIC(Vector, Real)                                                       \
    DEVICE Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; } \
    DEVICE Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; } \
    DEVICE Vector operator*(Vector a, Real s) { return {a.x * s, a.y * s, a.z * s}; }         \
    DEVICE Vector cross(Vector a, Vector b) {                                                 \
        return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};         \
    }

VECTOR_ARITHMETIC(float3, float)
VECTOR_ARITHMETIC(double3, double)

DEVICE double dot(double3 a, double3 b) { return fma(a.z, b.z, fma(a.y, b.y, a.x * b.x)); }
DEVICE double3 to_double(float3 a) { return {a.x, a.y, a.z}; }
DEVICE float3 to_float(double3 a) { return {float(a.x), float(a.y), float(a.z)}; }

// Adds a ⊗ b to a tensor that is stored as xx, yy, zz, xy, xz, yz.
DEVICE void add_outer_product(double* tensor, double3 a, double3 b) {
    tensor[0] += a.x * b.x, tensor[1] += a.y * b.y, tensor[2] += a.z * b.z;
    tensor[3] += a.x * b.y, tensor[4] += a.x * b.z, tensor[5] += a.y * b.z;
}
