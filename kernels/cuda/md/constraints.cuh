// Distance constraints: SHAKE and RATTLE's velocity projection, for one cluster in one thread.
// CPU twin, with the terms, the methods and the references: `engine/src/md/constraints/cluster.rs`.
//
// All of it is in single precision, since a GeForce GPU has 1/64 of that speed in double. Rounding must then
// not add up from step to step. So the solvers only ever add constraint impulses to the velocities, which
// conserve momentum and angular momentum whatever their size. That rules out SETTLE, and water takes SHAKE by
// Newton's method as well.
#pragma once
#include "common/vector.cuh"
#include "md/atom_tables.cuh"

// Three atoms held in a line. CPU twin, with the method: `engine/src/md/constraints/linear.rs`.
// Two functions are kept out of line, so that they cost the other shapes no registers.
struct RigidRotor {
    float3 axis;
    float arms[3], weights[3], weight, inertia;

    __device__ __noinline__ RigidRotor(const ClusterGeometry& cluster, const float3* at,
                                       const float* inverse_masses, bool mass_weighted)
        : weight(0), inertia(0) {
        axis = at[2] - at[1];
        axis = axis * rsqrtf(dot(axis, axis));
        arms[0] = 0, arms[1] = -cluster.lengths[0], arms[2] = cluster.lengths[1];
        float moment = 0;
        for (u32 k = 0; k < 3; k++)
            weights[k] = mass_weighted ? 1 / inverse_masses[k] : 1, weight += weights[k],
            moment += weights[k] * arms[k];
        for (u32 k = 0; k < 3; k++) arms[k] -= moment / weight, inertia += weights[k] * arms[k] * arms[k];
    }

    DEVICE float3 mean(const float3* v) const {
        return (v[0] * weights[0] + v[1] * weights[1] + v[2] * weights[2]) * (1 / weight);
    }
    DEVICE float3 slope(const float3* v) const {
        return (v[0] * (weights[0] * arms[0]) + v[1] * (weights[1] * arms[1]) +
                v[2] * (weights[2] * arms[2])) *
               (1 / inertia);
    }
    DEVICE float3 sideways(float3 v) const { return v - axis * dot(axis, v); }

    DEVICE void project(float3* vectors) const {
        float3 center = mean(vectors), rotation = sideways(slope(vectors));
        for (u32 k = 0; k < 3; k++) vectors[k] = center + rotation * arms[k];
    }

    __device__ __noinline__ void constrain(const float3* at, float3* velocities, float dt) const {
        float3 unconstrained[3], corrections[3], rigid_part[3];
        for (u32 k = 0; k < 3; k++) unconstrained[k] = add_scaled(at[k], velocities[k], dt);
        float3 center = mean(unconstrained), rotation = sideways(slope(unconstrained));
        float3 new_axis = rotation + axis * sqrtf(1 - dot(rotation, rotation));
        for (u32 k = 0; k < 3; k++)
            rigid_part[k] = corrections[k] = center + new_axis * arms[k] - unconstrained[k];
        // Only rounding gives the corrections a rigid part.
        project(rigid_part);
        for (u32 k = 0; k < 3; k++)
            velocities[k] = add_scaled(velocities[k], corrections[k] - rigid_part[k], 1 / dt);
    }

    DEVICE void add_virial(const float3* velocities, const float3* accelerations, double* virial) const {
        float3 rotation = slope(velocities);
        add_outer_product(
            virial,
            to_double(axis * (-inertia * (dot(slope(accelerations), axis) + dot(rotation, rotation)))),
            to_double(axis));
    }
};

// One constraint cluster at its current positions. `KnownAtoms` is its number of atoms, so that its loops
// unroll, or 0 for any star or linear cluster. `Bent` is for a rigid water.
template <u32 KnownAtoms, bool Bent>
struct ClusterSolver {
    static constexpr u32 CAPACITY = KnownAtoms ? KnownAtoms : MAX_CLUSTER_ATOMS,
                         MAX_CONSTRAINTS = Bent           ? 3
                                           : CAPACITY > 1 ? CAPACITY - 1
                                                          : 1;
    const ClusterGeometry* cluster;
    float3 at[CAPACITY]; // positions relative to the central atom
    float inverse_masses[CAPACITY];

    DEVICE u32 atoms() const { return KnownAtoms ? KnownAtoms : cluster->atoms; }
    DEVICE u32 distance_count() const { return Bent ? 3 : atoms() - 1; }
    DEVICE static u32 head(u32 constraint) { return Bent && constraint == 2 ? 2 : constraint + 1; }
    DEVICE static u32 tail(u32 constraint) { return Bent && constraint == 2 ? 1 : 0; }
    DEVICE static float3 bond_vector(const float3 (&vectors)[CAPACITY], u32 constraint) {
        return vectors[head(constraint)] - vectors[tail(constraint)];
    }

    DEVICE bool is_linear() const { return KnownAtoms == 0 && cluster->shape == LINEAR; }
    DEVICE RigidRotor rotor(bool mass_weighted) const {
        return RigidRotor(*cluster, at, inverse_masses, mass_weighted);
    }

    // Solves for the Lagrange multipliers, applies them to `vectors`, and leaves them in `rhs`. For each
    // constraint, the dot product of the bond with the difference of `vectors` across it changes by `rhs`.
    // The bond in that product is the one after a move of `dt` times `vectors`.
    DEVICE void solve_multipliers(float3 (&vectors)[CAPACITY], float (&rhs)[MAX_CONSTRAINTS],
                                  bool mass_weighted, float dt = 0) const {
        auto weight = [&](u32 atom) { return mass_weighted ? inverse_masses[atom] : 1.0f; };
        auto sign = [](u32 constraint, u32 atom) {
            return (head(constraint) == atom) - (tail(constraint) == atom);
        };
        float matrix[MAX_CONSTRAINTS][MAX_CONSTRAINTS];
        for (u32 k = 0; k < distance_count(); k++) {
            float3 bond =
                dt != 0 ? add_scaled(bond_vector(at, k), bond_vector(vectors, k), dt) : bond_vector(at, k);
            for (u32 l = 0; l < distance_count(); l++) {
                matrix[k][l] = dot(bond, bond_vector(at, l)) *
                               (sign(l, head(k)) * weight(head(k)) - sign(l, tail(k)) * weight(tail(k)));
            }
        }
        for (u32 k = 0; k < distance_count(); k++) {
            for (u32 row = 0; row < distance_count(); row++) {
                if (row == k) continue;
                float factor = matrix[row][k] * reciprocal(matrix[k][k]);
                for (u32 l = k + 1; l < distance_count(); l++) matrix[row][l] -= factor * matrix[k][l];
                rhs[row] -= factor * rhs[k];
            }
        }
        for (u32 k = 0; k < distance_count(); k++) {
            rhs[k] *= reciprocal(matrix[k][k]);
            vectors[head(k)] = add_scaled(vectors[head(k)], bond_vector(at, k), rhs[k] * weight(head(k)));
            vectors[tail(k)] = add_scaled(vectors[tail(k)], bond_vector(at, k), -rhs[k] * weight(tail(k)));
        }
    }

    // Removes the components of `vectors` that would change a constrained distance.
    DEVICE void project(float3 (&vectors)[CAPACITY], bool mass_weighted) const {
        if (is_linear()) return rotor(mass_weighted).project(vectors);
        float rhs[MAX_CONSTRAINTS];
        for (u32 k = 0; k < distance_count(); k++) rhs[k] = -dot(bond_vector(at, k), bond_vector(vectors, k));
        solve_multipliers(vectors, rhs, mass_weighted);
    }

    // Adds the virial of the constraint forces. It overwrites `accelerations`.
    DEVICE void add_virial(const float3 (&velocities)[CAPACITY], float3 (&accelerations)[CAPACITY],
                           double* virial) const {
        if (is_linear()) return rotor(true).add_virial(velocities, accelerations, virial);
        float rhs[MAX_CONSTRAINTS];
        for (u32 k = 0; k < distance_count(); k++) {
            rhs[k] = -dot(bond_vector(at, k), bond_vector(accelerations, k)) -
                     dot(bond_vector(velocities, k), bond_vector(velocities, k));
        }
        solve_multipliers(accelerations, rhs, true);
        for (u32 k = 0; k < distance_count(); k++)
            add_outer_product(virial, to_double(bond_vector(at, k) * rhs[k]), to_double(bond_vector(at, k)));
    }

    // Corrects the velocities so that a move of `dt` times them satisfies the constraints. If that fails,
    // they are not finite.
    DEVICE void constrain(float3 (&velocities)[CAPACITY], float dt) const {
        if constexpr (KnownAtoms != 1)
            is_linear() ? rotor(true).constrain(at, velocities, dt) : shake(velocities, dt);
    }

    // Newton's method squares the error, so one more round after an error of 10⁻⁴ leaves only rounding.
    DEVICE void shake(float3 (&velocities)[CAPACITY], float dt) const {
        float rate = reciprocal(dt);
#pragma unroll 1
        for (int round = 0; round < 100; round++) {
            float rhs[MAX_CONSTRAINTS];
            bool is_close = true;
            for (u32 k = 0; k < distance_count(); k++) {
                float3 d = add_scaled(bond_vector(at, k), bond_vector(velocities, k), dt);
                float length2 = cluster->lengths[k] * cluster->lengths[k], error = (length2 - dot(d, d)) / 2;
                rhs[k] = error * rate;
                is_close &= fabsf(error) < 1e-4f * length2;
            }
            solve_multipliers(velocities, rhs, true, dt);
            if (is_close) return;
        }
        velocities[0].x = nanf("");
    }
};
