// Distance constraints: SETTLE, SHAKE and RATTLE's velocity projection, for one cluster in one thread.
// CPU twin, with the terms, the methods and the references: `engine/src/md/constraints/cluster.rs`.
#pragma once
#include "common/vector.cuh"
#include "md/atom_tables.cuh"

// Three atoms held in a line. CPU twin, with the method: `engine/src/md/constraints/linear.rs`.
// Two functions are kept out of line: inlined, they slow a step of 81,000 atoms of water by 1.3% on an H200.
struct RigidRotor {
    double3 axis;
    double arms[3], weights[3], weight, inertia;

    __device__ __noinline__ RigidRotor(const ConstraintCluster& cluster, const double3* at,
                                       const double* inverse_masses, bool mass_weighted)
        : weight(0), inertia(0) {
        axis = at[2] - at[1];
        axis = axis * rsqrt(dot(axis, axis));
        arms[0] = 0, arms[1] = -cluster.lengths[0], arms[2] = cluster.lengths[1];
        double moment = 0;
        for (u32 k = 0; k < 3; k++)
            weights[k] = mass_weighted ? 1 / inverse_masses[k] : 1, weight += weights[k],
            moment += weights[k] * arms[k];
        for (u32 k = 0; k < 3; k++) arms[k] -= moment / weight, inertia += weights[k] * arms[k] * arms[k];
    }

    DEVICE double3 mean(const double3* v) const {
        return (v[0] * weights[0] + v[1] * weights[1] + v[2] * weights[2]) * (1 / weight);
    }
    DEVICE double3 slope(const double3* v) const {
        return (v[0] * (weights[0] * arms[0]) + v[1] * (weights[1] * arms[1]) +
                v[2] * (weights[2] * arms[2])) *
               (1 / inertia);
    }
    DEVICE double3 sideways(double3 v) const { return v - axis * dot(axis, v); }

    DEVICE void project(double3* vectors) const {
        double3 center = mean(vectors), rotation = sideways(slope(vectors));
        for (u32 k = 0; k < 3; k++) vectors[k] = center + rotation * arms[k];
    }

    __device__ __noinline__ void constrain(const double3* at, double3* displacements) const {
        double3 unconstrained[3] = {displacements[0], at[1] + displacements[1], at[2] + displacements[2]},
                center = mean(unconstrained), rotation = sideways(slope(unconstrained));
        double3 new_axis = rotation + axis * sqrt(1 - dot(rotation, rotation));
        for (u32 k = 0; k < 3; k++) displacements[k] = center + new_axis * arms[k] - at[k];
    }

    DEVICE void add_virial(const double3* velocities, const double3* accelerations, double* virial) const {
        double3 rotation = slope(velocities);
        add_outer_product(
            virial, axis * (-inertia * (dot(slope(accelerations), axis) + dot(rotation, rotation))), axis);
    }
};

// One constraint cluster at its current positions. `KnownAtoms` is its number of atoms, so that its loops unroll,
// or 0 for any star or linear cluster. `Bent` is for a rigid water.
template <u32 KnownAtoms, bool Bent>
struct ClusterSolver {
    static constexpr u32 CAPACITY = KnownAtoms ? KnownAtoms : MAX_CLUSTER_ATOMS,
                         MAX_CONSTRAINTS = Bent           ? 3
                                           : CAPACITY > 1 ? CAPACITY - 1
                                                          : 1;
    const ConstraintCluster* cluster;
    double3 at[CAPACITY]; // positions relative to the central atom
    double inverse_masses[CAPACITY];

    DEVICE u32 atoms() const { return KnownAtoms ? KnownAtoms : cluster->atoms; }
    DEVICE u32 distance_count() const { return Bent ? 3 : atoms() - 1; }
    DEVICE static u32 head(u32 constraint) { return Bent && constraint == 2 ? 2 : constraint + 1; }
    DEVICE static u32 tail(u32 constraint) { return Bent && constraint == 2 ? 1 : 0; }
    DEVICE static double3 bond_vector(const double3 (&vectors)[CAPACITY], u32 constraint) {
        return vectors[head(constraint)] - vectors[tail(constraint)];
    }

    DEVICE bool is_linear() const { return KnownAtoms == 0 && cluster->shape == LINEAR; }
    DEVICE RigidRotor rotor(bool mass_weighted) const {
        return RigidRotor(*cluster, at, inverse_masses, mass_weighted);
    }

    // Solves for the Lagrange multipliers, applies them to `vectors`, and leaves them in `rhs`. For each
    // constraint, the dot product of the bond with the difference of `vectors` across it changes by `rhs`.
    // With `Displaced`, the bond in that product is the one after the displacements `vectors`.
    template <bool Displaced = false>
    DEVICE void solve_multipliers(double3 (&vectors)[CAPACITY], double (&rhs)[MAX_CONSTRAINTS],
                                  bool mass_weighted) const {
        auto weight = [&](u32 atom) { return mass_weighted ? inverse_masses[atom] : 1.0; };
        auto sign = [](u32 constraint, u32 atom) {
            return (head(constraint) == atom) - (tail(constraint) == atom);
        };
        double matrix[MAX_CONSTRAINTS][MAX_CONSTRAINTS];
        for (u32 k = 0; k < distance_count(); k++) {
            double3 bond = Displaced ? bond_vector(at, k) + bond_vector(vectors, k) : bond_vector(at, k);
            for (u32 l = 0; l < distance_count(); l++) {
                matrix[k][l] = dot(bond, bond_vector(at, l)) *
                               (sign(l, head(k)) * weight(head(k)) - sign(l, tail(k)) * weight(tail(k)));
            }
        }
        for (u32 k = 0; k < distance_count(); k++) {
            for (u32 row = 0; row < distance_count(); row++) {
                if (row == k) continue;
                double factor = matrix[row][k] * (1 / matrix[k][k]);
                for (u32 l = k + 1; l < distance_count(); l++) matrix[row][l] -= factor * matrix[k][l];
                rhs[row] -= factor * rhs[k];
            }
        }
        for (u32 k = 0; k < distance_count(); k++) {
            rhs[k] *= 1 / matrix[k][k];
            vectors[head(k)] = vectors[head(k)] + bond_vector(at, k) * (rhs[k] * weight(head(k)));
            vectors[tail(k)] = vectors[tail(k)] - bond_vector(at, k) * (rhs[k] * weight(tail(k)));
        }
    }

    // Removes the components of `vectors` that would change a constrained distance.
    DEVICE void project(double3 (&vectors)[CAPACITY], bool mass_weighted) const {
        if (is_linear()) return rotor(mass_weighted).project(vectors);
        double rhs[MAX_CONSTRAINTS];
        for (u32 k = 0; k < distance_count(); k++) rhs[k] = -dot(bond_vector(at, k), bond_vector(vectors, k));
        solve_multipliers(vectors, rhs, mass_weighted);
    }

    // Adds the virial of the constraint forces. It overwrites `accelerations`.
    DEVICE void add_virial(const double3 (&velocities)[CAPACITY], double3 (&accelerations)[CAPACITY],
                           double* virial) const {
        if (is_linear()) return rotor(true).add_virial(velocities, accelerations, virial);
        double rhs[MAX_CONSTRAINTS];
        for (u32 k = 0; k < distance_count(); k++) {
            rhs[k] = -dot(bond_vector(at, k), bond_vector(accelerations, k)) -
                     dot(bond_vector(velocities, k), bond_vector(velocities, k));
        }
        solve_multipliers(accelerations, rhs, true);
        for (u32 k = 0; k < distance_count(); k++)
            add_outer_product(virial, bond_vector(at, k) * rhs[k], bond_vector(at, k));
    }

    // Corrects the displacements so that the new positions satisfy the constraints. If that fails, the
    // displacements are not finite.
    DEVICE void constrain(double3 (&displacements)[CAPACITY]) const {
        if constexpr (Bent) settle(displacements);
        else if constexpr (KnownAtoms != 1)
            is_linear() ? rotor(true).constrain(at, displacements) : shake(displacements);
    }

    DEVICE void shake(double3 (&displacements)[CAPACITY]) const {
#pragma unroll 1
        for (int round = 0; round < 100; round++) {
            double rhs[MAX_CONSTRAINTS];
            bool holds = true;
            for (u32 k = 0; k < distance_count(); k++) {
                double3 d = bond_vector(at, k) + bond_vector(displacements, k);
                double length2 = cluster->lengths[k] * cluster->lengths[k];
                rhs[k] = (length2 - dot(d, d)) / 2;
                holds &= fabs(rhs[k]) < 1e-10 * length2;
            }
            if (holds) return;
            solve_multipliers<true>(displacements, rhs, true);
        }
        displacements[0].x = nan("");
    }

    DEVICE void settle(double3 (&displacements)[CAPACITY]) const {
        double half = cluster->lengths[2] / 2,
               height = sqrt(cluster->lengths[0] * cluster->lengths[0] - half * half);
        double mass_fraction = inverse_masses[0] / (2 * inverse_masses[0] + inverse_masses[1]),
               top = 2 * mass_fraction * height, base = height - top;
        double3 unconstrained[3] = {displacements[0], at[1] + displacements[1], at[2] + displacements[2]};
        double3 center =
            unconstrained[0] + (unconstrained[1] + unconstrained[2] - unconstrained[0] * 2) * mass_fraction;
        double3 z = cross(at[1], at[2]), x = cross(unconstrained[0] - center, z);
        z = z * rsqrt(dot(z, z)), x = x * rsqrt(dot(x, x));
        double3 y = cross(z, x);
        auto local = [&](double3 v) { return make_double3(dot(v, x), dot(v, y), dot(v, z)); };
        double3 b0 = local(at[1]), c0 = local(at[2]), b1 = local(unconstrained[1] - center),
                c1 = local(unconstrained[2] - center);
        double sin_phi = dot(unconstrained[0] - center, z) / top, cos_phi = sqrt(1 - sin_phi * sin_phi);
        double sin_psi = (b1.z - c1.z) / (2 * half * cos_phi), cos_psi = sqrt(1 - sin_psi * sin_psi);
        double3 up = {0, cos_phi, sin_phi},
                side = make_double3(cos_psi, sin_psi * sin_phi, -sin_psi * cos_phi) * half;
        double3 tilted[3] = {up * top, up * -base - side, up * -base + side};
        double alpha = dot(b0, tilted[1]) + dot(c0, tilted[2]),
               beta = (cross(b0, tilted[1]) + cross(c0, tilted[2])).z;
        double gamma = (cross(b0, b1) + cross(c0, c1)).z, norm2 = alpha * alpha + beta * beta;
        double sine = (alpha * gamma - beta * sqrt(norm2 - gamma * gamma)) / norm2,
               cosine = sqrt(1 - sine * sine);
#pragma unroll
        for (u32 k = 0; k < 3; k++) {
            double3 p = tilted[k];
            displacements[k] =
                center + x * (p.x * cosine - p.y * sine) + y * (p.x * sine + p.y * cosine) + z * p.z - at[k];
        }
    }
};
