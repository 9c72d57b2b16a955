// Sums over the atoms of a group, for its gauges. CPU twin: `engine/src/md/cpu/group_sums.rs`.
//
// One thread per atom. It must follow a measurement, which leaves the forces in the spare position column.
#include "md/verlet.cuh"

// Rust twin, with the fields' meanings: `src/layout/mechanics.rs`.
struct GroupSums {
    double force[3], position[3], momentum[3], twice_kinetic, mobile_mass, mobile_count;
};
constexpr u32 GROUP_SUMS = 12;

// With a `group` of `MAX_DRIVEN_GROUPS`, only `force` is summed, and is that of the indenter on the atoms.
extern "C" __global__ void __launch_bounds__(256)
    sum_group(const __grid_constant__ Space space, const __grid_constant__ MdArgs md, u32 group,
              i64 (*totals)[LIMBS]) {
    __shared__ Sums<GROUP_SUMS> sums;
    const MdControl& control = control_of(space);
    const float4* forces = reinterpret_cast<float4*>(space.positions[control.status.parity ^ 1]);
    auto of_atom = [&](u32 index) -> GroupSums {
        uint4 p = space.positions[control.status.parity][index];
        if (group < MAX_DRIVEN_GROUPS ? !(p.w >> (FIRST_GROUP_BIT + group) & 1) : is_frozen(p)) return {};
        i64 fixed[3];
        unwrap_fixed(space.cell_grid, p, space.images[index], fixed);
        if (group == MAX_DRIVEN_GROUPS) {
            float3 push = {};
            add_indenter_force(space.cell_grid, md.integrator.mechanics, md.field.cutoff, step_of(control),
                               fixed, push);
            return {{push.x, push.y, push.z}};
        }
        float3 force = xyz(forces[index]);
        GroupSums own = {{force.x, force.y, force.z}, {double(fixed[0]), double(fixed[1]), double(fixed[2])}};
        if (is_frozen(p)) return own;
        float3 push = push_on(md.integrator.mechanics, p);
        own.force[0] -= push.x, own.force[1] -= push.y, own.force[2] -= push.z;
        float4 stored = space.velocities[index];
        bool has_tables = space.topology.template_atoms;
        float2 mass = has_tables ? mass_of(space, id_of(stored)) : md.species_masses[species_of(p)];
        // With tables, a Langevin step is BAOAB, whose half-step velocities have the right temperature.
        bool is_kicked = !has_tables || md.integrator.thermostat.kind != LANGEVIN;
        float3 v = on_step_velocity(xyz(stored), scaled(force, is_kicked ? mass.y : 0),
                                    md.integrator.thermostat, control.pending);
        own.momentum[0] = mass.x * v.x, own.momentum[1] = mass.x * v.y, own.momentum[2] = mass.x * v.z;
        own.twice_kinetic = mass.x * dot(v, v), own.mobile_mass = mass.x, own.mobile_count = 1;
        return own;
    };
    sums.clear();
    FOR_EACH(index, (space.count + 31) & ~31u) {
        GroupSums own = index < space.count && !is_ghost(space, index) ? of_atom(index) : GroupSums{};
        sums.add(reinterpret_cast<const double (&)[GROUP_SUMS]>(own));
    }
    sums.flush(totals);
}
