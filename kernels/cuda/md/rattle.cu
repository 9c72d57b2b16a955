// Integrates, measures or minimizes a system with bonds or charges, once its forces are complete.
// Constraints are applied as in RATTLE. CPU twin: `engine/src/md/integrate/rattle/mod.rs`.
//
// One thread takes one task: a whole constraint cluster, or one unconstrained atom.
#include "md/constraints.cuh"
#include "md/verlet.cuh"
#include "md/virtual_sites.cuh"

// A thread's working copy of one cluster's atoms. Their forces include the correction for PME's net force.
template <bool Measured, u32 KnownAtoms, bool Bent = false>
struct ClusterAtoms : ClusterSolver<KnownAtoms, Bent> {
    static constexpr u32 CAPACITY = ClusterSolver<KnownAtoms, Bent>::CAPACITY;
    u32 index[CAPACITY];
    uint4 atom_positions[CAPACITY];
    uint3 references[CAPACITY];
    float4 stored[CAPACITY], atom_forces[CAPACITY];
    float2 masses[CAPACITY];

    // The loads come first and in two rounds, so that those of a round are in flight together.
    DEVICE ClusterAtoms(const Space& space, const MdArgs& md, const uint4* positions, u32 id, u32 center,
                        const ClusterGeometry* cluster) {
        const MoleculeArgs& molecules = md.molecules;
        this->cluster = cluster;
        u32 ids[CAPACITY], templates[CAPACITY];
#pragma unroll
        for (u32 k = 0; k < this->atoms(); k++) {
            ids[k] = k ? id + cluster->offsets[k - 1] : id;
            index[k] = k ? space.topology.index_of[ids[k]] : center;
            templates[k] = space.topology.template_atom_of[ids[k]];
        }
#pragma unroll
        for (u32 k = 0; k < this->atoms(); k++) {
            stored[k] = space.velocities[index[k]];
            atom_positions[k] = positions[index[k]];
            references[k] = space.reference_positions[index[k]];
            masses[k] = __ldg(reinterpret_cast<const float2*>(space.topology.template_atoms + templates[k]));
            atom_forces[k] = total_force<Measured>(molecules, index[k], ids[k]);
        }
#pragma unroll
        for (u32 k = 0; k < this->atoms(); k++) {
            atom_forces[k].x += masses[k].x * molecules.net_force_correction[0];
            atom_forces[k].y += masses[k].x * molecules.net_force_correction[1];
            atom_forces[k].z += masses[k].x * molecules.net_force_correction[2];
            this->inverse_masses[k] = masses[k].y;
            this->at[k] =
                k ? separation(space, molecules, positions, center, index[k]) * md.field.cutoff : float3{};
        }
    }

    DEVICE float3 acceleration(u32 k) const { return xyz(atom_forces[k]) * masses[k].y; }
};

// Scales all of a cluster's vectors by one factor, so that none is longer than `cap`. Returns the greatest
// length before scaling.
template <u32 Capacity>
DEVICE float cap_all(float3 (&vectors)[Capacity], u32 atoms, float cap) {
    float longest = 0;
    for (u32 k = 0; k < atoms; k++) {
        float length = norm3df(vectors[k].x, vectors[k].y, vectors[k].z);
        if (!(length <= longest) && !isnan(longest)) longest = length;
    }
    for (u32 k = 0; k < atoms && longest > cap; k++) vectors[k] = vectors[k] * (cap / longest);
    return longest;
}

// The number of tasks, rounded up to whole warps. The clusters come first, so that every lane of their warps
// has one. If most atoms are unconstrained, one task per atom index follows, and skips the constrained atoms.
DEVICE u32 count_tasks(const Space& space, const MoleculeArgs& molecules) {
    return (molecules.center_count + molecules.has_free_atoms * space.count + 31) & ~31u;
}

// The constraint clusters that a kernel has code for. Each includes those before it. With `UNROLLED_STARS`,
// the usual stars have code of their own, which keeps them in registers.
enum Clusters { NO_CLUSTERS, WATERS, ANY_CLUSTERS, UNROLLED_STARS };

// Calls `body` with the task's `ClusterAtoms`, unless the task has nothing to do.
template <bool Measured, Clusters Kinds, class Each>
DEVICE void with_cluster(const Space& space, const MdArgs& md, const uint4* positions, u32 task, Each body) {
    const MoleculeArgs& molecules = md.molecules;
    u32 id, index = task - molecules.center_count, number = UNCONSTRAINED;
    if (task < molecules.center_count) {
        id = molecules.centers[task].x, number = molecules.centers[task].y,
        index = space.topology.index_of[id];
    } else {
        if (!molecules.has_free_atoms || index >= space.count) return;
        id = id_of(space.velocities[index]);
        if (Kinds != NO_CLUSTERS && template_atom_of(space, id).cluster != UNCONSTRAINED) return;
    }
    if (Kinds == NO_CLUSTERS || number == UNCONSTRAINED)
        return body(ClusterAtoms<Measured, 1>(space, md, positions, id, index, nullptr));
    const ClusterGeometry* cluster = molecules.clusters + number;
    if (Kinds == WATERS || cluster->shape == BENT)
        return body(ClusterAtoms<Measured, 3, true>(space, md, positions, id, index, cluster));
    if constexpr (Kinds == UNROLLED_STARS) {
        u32 star = cluster->shape == STAR ? cluster->atoms : 0;
        if (star == 2) return body(ClusterAtoms<Measured, 2>(space, md, positions, id, index, cluster));
        if (star == 3) return body(ClusterAtoms<Measured, 3>(space, md, positions, id, index, cluster));
        if (star == 4) return body(ClusterAtoms<Measured, 4>(space, md, positions, id, index, cluster));
    }
    body(ClusterAtoms<Measured, 0>(space, md, positions, id, index, cluster));
}

// One leapfrog step with constrained displacements. It gives RATTLE's trajectory, because RATTLE's position
// and velocity corrections at a step act along the same bonds and so merge into one. A Langevin
// thermostat acts in the middle of the drift (BAOAB), as the CPU twin explains.
template <Clusters Kinds>
DEVICE void integrate(const Space& space, const MdArgs& md) {
    __shared__ FieldSums<StepSums<float>> sums;
    MdControl& control = control_of(space);
    if (!is_due(control, false)) return;
    const IntegratorParams& integrator = md.integrator;
    const uint4* positions = space.positions[control.status.parity];
    uint4* moved = space.positions[control.status.parity ^ 1];
    bool summed = integrator.thermostat.kind >= BUSSI;
    if (summed) sums.clear();
    FOR_EACH(task, count_tasks(space, md.molecules)) {
        StepSums<float> values = {};
        with_cluster<false, Kinds>(space, md, positions, task, [&](auto members) {
            if (is_frozen(members.atom_positions[0])) {
#pragma unroll
                for (u32 k = 0; k < members.atoms(); k++)
                    moved[members.index[k]] =
                        moved_with_group(space, md, members.index[k], members.atom_positions[k]);
                return;
            }
            float3 unconstrained[members.CAPACITY], velocities[members.CAPACITY],
                thermal[members.CAPACITY] = {};
#pragma unroll
            for (u32 k = 0; k < members.atoms(); k++) {
                float3 v = on_step_velocity(xyz(members.stored[k]), members.acceleration(k),
                                            integrator.thermostat, control.pending);
                unconstrained[k] = add_scaled(v, members.acceleration(k), integrator.dt / 2);
            }
            if (integrator.thermostat.kind == LANGEVIN) {
#pragma unroll
                for (u32 k = 0; k < members.atoms(); k++)
                    thermal[k] = langevin_change(space, md, members.atom_positions[k], unconstrained[k],
                                                 id_of(members.stored[k]), members.masses[k].y) *
                                 0.5f;
                members.project(thermal, true);
            }
#pragma unroll
            for (u32 k = 0; k < members.atoms(); k++) velocities[k] = unconstrained[k] + thermal[k];
            members.constrain(velocities, integrator.dt);
#pragma unroll
            for (u32 k = 0; k < members.atoms(); k++) {
                float3 v = velocities[k], a = add_scaled(members.acceleration(k), v - unconstrained[k],
                                                         reciprocal(integrator.dt));
                StepSums<float> own = {};
                drift(space, integrator, moved, members.index[k], members.atom_positions[k],
                      members.references[k], id_of(members.stored[k]), members.masses[k].x, v, a, own);
                if (integrator.thermostat.kind == LANGEVIN) {
                    v = v + thermal[k];
                    space.velocities[members.index[k]] = make_float4(v.x, v.y, v.z, members.stored[k].w);
                }
                for (u32 axis = 0; axis < 3; axis++) values.momentum[axis] += own.momentum[axis];
                values.kinetic += own.kinetic, values.excess += own.excess;
            }
        });
        if (summed) sums.add(values);
    }
    if (summed) sums.flush(control.sums);
    if (!md.molecules.site_count) end_step(control, md);
}

MD_KERNEL(integrate_atoms, 64) { integrate<NO_CLUSTERS>(space, md); }
MD_KERNEL(integrate_waters, 128) { integrate<WATERS>(space, md); }
MD_KERNEL(integrate_clusters, 128) { integrate<UNROLLED_STARS>(space, md); }

// Adds the kinetic terms and the constraint virial to the sums of `layout::Totals`, and leaves each atom's
// force and energy in the spare position column.
MD_KERNEL(measure_clusters, 128) {
    __shared__ FieldSums<AtomSums> sums;
    MdControl& control = control_of(space);
    if (!is_due(control, true)) return;
    const uint4* positions = space.positions[control.status.parity];
    float4* forces = reinterpret_cast<float4*>(space.positions[control.status.parity ^ 1]);
    float largest = 0;
    // Under a Langevin thermostat the half-step velocities are the ones that have the right temperature.
    PendingUpdate pending = control.pending;
    if (md.integrator.thermostat.kind == LANGEVIN) pending.kick = 0;
    sums.clear();
    FOR_EACH(task, count_tasks(space, md.molecules)) {
        AtomSums values = {};
        with_cluster<true, ANY_CLUSTERS>(space, md, positions, task, [&](auto members) {
            float3 projected_forces[members.CAPACITY], velocities[members.CAPACITY],
                accelerations[members.CAPACITY];
            for (u32 k = 0; k < members.atoms(); k++) {
                forces[members.index[k]] = members.atom_forces[k];
                projected_forces[k] = xyz(members.atom_forces[k]);
                accelerations[k] = members.acceleration(k);
                velocities[k] = on_step_velocity(xyz(members.stored[k]), members.acceleration(k),
                                                 md.integrator.thermostat, pending);
            }
            members.project(projected_forces, false);
            float length = cap_all(projected_forces, members.atoms(), md.integrator.force_cap);
            if (!isfinite(length)) raise_fault(control.status, UNSTABLE, id_of(members.stored[0]));
            if (is_frozen(members.atom_positions[0])) return;
            members.project(velocities, true);
            members.add_virial(velocities, accelerations, values.virial);
            for (u32 k = 0; k < members.atoms(); k++)
                add_kinetic_terms(values, members.masses[k].x, velocities[k], projected_forces[k]);
            largest = fmaxf(largest, length);
        });
        sums.add(values);
    }
    sums.flush(control.sums);
    end_measuring(control, md, largest);
}

// One step of the minimizer, along the forces of the last measurement. Positions are updated in place.
MD_KERNEL(minimize_step, 128, MinimizerStep minimizer_step) {
    KernelStatus& status = *space.status;
    uint4* positions = space.positions[status.parity];
    FOR_EACH(task, count_tasks(space, md.molecules)) {
        with_cluster<true, ANY_CLUSTERS>(space, md, positions, task, [&](auto members) {
            if (is_frozen(members.atom_positions[0])) return;
            float3 vectors[members.CAPACITY];
            for (u32 k = 0; k < members.atoms(); k++) vectors[k] = xyz(members.atom_forces[k]);
            members.project(vectors, false);
            cap_all(vectors, members.atoms(), md.integrator.force_cap);
            for (u32 k = 0; k < members.atoms(); k++)
                vectors[k] = xyz(members.stored[k]) * minimizer_step.velocity_factor +
                             vectors[k] * minimizer_step.force_factor;
            members.project(vectors, false);
            cap_all(vectors, members.atoms(), minimizer_step.max_speed);
            for (u32 k = 0; k < members.atoms(); k++)
                space.velocities[members.index[k]] =
                    make_float4(vectors[k].x, vectors[k].y, vectors[k].z, members.stored[k].w);
            members.constrain(vectors, minimizer_step.dt);
            if (!isfinite(vectors[0].x)) return raise_fault(status, UNSTABLE, id_of(members.stored[0]));
            for (u32 k = 0; k < members.atoms(); k++) {
                positions[members.index[k]] =
                    displaced(space, md.integrator, members.atom_positions[k], members.references[k],
                              vectors[k] * minimizer_step.dt);
            }
        });
    }
    if (!md.molecules.site_count && is_last_block(status.finished_blocks) && threadIdx.x == 0)
        finish_launch(status);
}
