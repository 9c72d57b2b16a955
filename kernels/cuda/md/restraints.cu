// Position restraints, distance restraints and the electric field. `src/layout/restraints.rs` describes their
// data. CPU twins: `engine/src/md/forces/restraint/`.
//
// One thread takes one atom, and no atom occurs twice in a launch. A distance restraint is one block.
#include "common/vector.cuh"
#include "md/pair_forces.cuh"

constexpr u32 ALL_AXES = 3;

struct RestrainedAtom {
    i64 anchor[3];
    float offset[3], weights[3];
    u32 id, unused;
};

struct GroupAtom {
    i64 shift[3];
    double weight;
    u32 id, unused;
};

struct RestraintArgs {
    double field[3];
    const void* items;
    u32 count, number, axis, measured;
};

#define RESTRAINT_KERNEL(name) MD_KERNEL(name, 128, const __grid_constant__ RestraintArgs restraint)

// An atom's unwrapped position plus `sign` times `offset`, in fixed-point units.
DEVICE double3 fixed_position(const Space& space, u32 index, const i64 (&offset)[3], int sign) {
    i64 q[3];
    unwrap_fixed(space.cell_grid, space.positions[space.status->parity][index], space.images[index], q);
    return make_double3(q[0] + sign * offset[0], q[1] + sign * offset[1], q[2] + sign * offset[2]);
}

// Converts from fixed-point units to the model's.
DEVICE double3 to_length(const Space& space, const MdArgs& md, double3 q) {
    auto row = [&](int axis) {
        const double* unit = space.cell_grid.to_length_f64[axis];
        return make_double3(unit[0], unit[1], unit[2]);
    };
    return (row(0) * q.x + row(1) * q.y + row(2) * q.z) * md.field.cutoff;
}

DEVICE double3 minimum_image(const MdArgs& md, double3 q) {
    auto wrap = [](double part, double edge) { return edge ? part - edge * rint(part / edge) : part; };
    const i64* edges = md.molecules.edges;
    return {wrap(q.x, edges[0]), wrap(q.y, edges[1]), wrap(q.z, edges[2])};
}

RESTRAINT_KERNEL(restrain_positions) {
    __shared__ FieldSums<TermSums> sums;
    MdControl& control = control_of(space);
    float k = md.integrator.restraints[restraint.number].k;
    if (!is_due(control, restraint.measured) || k == 0) return;
    if (restraint.measured) sums.clear();
    FOR_EACH(number, (restraint.count + 31) & ~31u) {
        TermSums values = {};
        if (number < restraint.count) {
            RestrainedAtom atom = static_cast<const RestrainedAtom*>(restraint.items)[number];
            u32 index = space.topology.index_of[atom.id];
            float3 offset = make_float3(atom.offset[0], atom.offset[1], atom.offset[2]);
            float3 fixed_offset = transform(space.cell_grid.to_fixed, offset.x, offset.y, offset.z);
            i64 q[3];
            unwrap_fixed(space.cell_grid, space.positions[space.status->parity][index], space.images[index],
                         q);
            float3 d = shortest_vector(space.cell_grid, md.molecules,
                                       {q[0] - atom.anchor[0] - llrintf(fixed_offset.x),
                                        q[1] - atom.anchor[1] - llrintf(fixed_offset.y),
                                        q[2] - atom.anchor[2] - llrintf(fixed_offset.z)}) *
                       md.field.cutoff;
            float3 force =
                make_float3(d.x * atom.weights[0], d.y * atom.weights[1], d.z * atom.weights[2]) * -k;
            add_force(md.molecules, index, force);
            if (restraint.measured) {
                values.interaction_energy = values.energies[RESTRAINT] = -dot(force, d) / 2;
                add_outer_product(values.virial, to_double(d + offset), to_double(force));
            }
        }
        if (restraint.measured) sums.add(values);
    }
    if (restraint.measured) sums.flush(control.sums);
}

RESTRAINT_KERNEL(restrain_distance) {
    __shared__ double3 parts[32 * MAX_WARPS];
    __shared__ FieldSums<TermSums> sums;
    __shared__ Sums<1> distances;
    MdControl& control = control_of(space);
    RestraintSetting setting = md.integrator.restraints[restraint.number];
    if (!is_due(control, restraint.measured) || (setting.k == 0 && !restraint.measured)) return;
    const GroupAtom* atoms = static_cast<const GroupAtom*>(restraint.items);

    double3 part = {};
    FOR_EACH(number, restraint.count) {
        part =
            part + fixed_position(space, space.topology.index_of[atoms[number].id], atoms[number].shift, 1) *
                       atoms[number].weight;
    }
    parts[threadIdx.x] = part;
    for (u32 half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] = parts[threadIdx.x] + parts[threadIdx.x + half];
    }
    __syncthreads();

    double3 apart = to_length(space, md, minimum_image(md, parts[0]));
    u32 axis = restraint.axis;
    double3 direction = axis == ALL_AXES ? apart * rsqrt(fmax(dot(apart, apart), 1e-30))
                                         : make_double3(axis == 0, axis == 1, axis == 2);
    double distance = dot(apart, direction),
           stretch = distance -
                     (setting.length + setting.change_per_step * double(control.first_step + control.done));
    double3 force = direction * (-setting.k * stretch);
    FOR_EACH(number, restraint.count) {
        add_force(md.molecules, space.topology.index_of[atoms[number].id],
                  to_float(force * atoms[number].weight));
    }

    if (!restraint.measured) {
        double change = setting.change_per_step;
        if (threadIdx.x == 0) control.work[restraint.number] += setting.k * change * (change / 2 - stretch);
        return;
    }
    TermSums values = {};
    double own[1] = {threadIdx.x ? 0 : distance};
    if (threadIdx.x == 0) {
        values.interaction_energy = values.energies[RESTRAINT] = setting.k / 2 * stretch * stretch;
        add_outer_product(values.virial, apart, force);
    }
    sums.clear(), distances.clear();
    sums.add(values), distances.add(own);
    sums.flush(control.sums);
    distances.flush(control.sums + SUM_INDEX(restraint_distances) + restraint.number);
}

RESTRAINT_KERNEL(add_electric_field) {
    __shared__ FieldSums<TermSums> sums;
    MdControl& control = control_of(space);
    if (!is_due(control, restraint.measured)) return;
    if (restraint.measured) sums.clear();
    double3 field = make_double3(restraint.field[0], restraint.field[1], restraint.field[2]);
    FOR_EACH(index, (space.count + 31) & ~31u) {
        TermSums values = {};
        if (index < space.count && !is_frozen(space.positions[control.status.parity][index])) {
            double2 charges = static_cast<const double2*>(
                restraint.items)[space.topology.template_atom_of[id_of(space.velocities[index])]];
            add_force(md.molecules, index, to_float(field) * float(charges.x));
            if (restraint.measured) {
                double3 position = to_length(space, md, fixed_position(space, index, {0, 0, 0}, 0));
                values.external_energy = -charges.x * dot(field, position);
                add_outer_product(values.virial, position * charges.y, field);
            }
        }
        if (restraint.measured) sums.add(values);
    }
    if (restraint.measured) sums.flush(control.sums);
}
