// Virtual sites: passes their forces on to their parents, and places them after the parents have moved.
// CPU twin, with the formulas: `engine/src/md/constraints/virtual_sites.rs`.
//
// One thread spreads the forces of one family of sites, so no two threads write the same parent's force.
#pragma once
#include "common/vector.cuh"
#include "md/verlet.cuh"

// A site's parents at their positions. Lengths are in units of the longest cutoff.
struct SiteFrame {
    VirtualSite site;
    u32 index, parents[3];
    float3 a, b, unscaled;
    float scale;

    DEVICE SiteFrame(const Space& space, const MoleculeArgs& molecules, const uint4* positions, u32 number)
        : site(molecules.sites[number]) {
        index = space.topology.index_of[site.id];
        for (u32 k = 0; k < 3; k++) parents[k] = space.topology.index_of[site.parents[k]];
        a = separation(space, molecules, positions, parents[0], parents[1]);
        b = separation(space, molecules, positions, parents[0], parents[2]);
        unscaled = a * site.weights[0] + b * site.weights[1] + cross(a, b) * site.weights[2];
        scale = site.distance == 0 ? 1 : site.distance / sqrtf(dot(unscaled, unscaled));
    }
    // The vector from the first parent to the site.
    DEVICE float3 arm() const { return unscaled * scale; }
};

template <bool Measured>
DEVICE void spread_forces(const Space& space, const MdArgs& md) {
    __shared__ Sums<6> sums;
    MdControl& control = control_of(space);
    if (!is_due(control, Measured)) return;
    const MoleculeArgs& molecules = md.molecules;
    if (Measured) sums.clear();
    FOR_EACH(family, (molecules.family_count + 31) & ~31u) {
        double virial[6] = {};
        u32 first = molecules.family_starts[min(family, molecules.family_count)],
            end = molecules.family_starts[min(family + 1, molecules.family_count)];
        for (u32 number = first; number < end; number++) {
            SiteFrame frame(space, molecules, space.positions[control.status.parity], number);
            const float* weights = frame.site.weights;
            float4 own = total_force<Measured>(molecules, frame.index, frame.site.id);
            float3 force = xyz(own), pull = force, along = frame.unscaled;
            if (frame.site.distance != 0)
                pull = (force - along * (dot(force, along) / dot(along, along))) * frame.scale;
            float3 second = pull * weights[0] + cross(frame.b, pull) * weights[2],
                   third = pull * weights[1] + cross(pull, frame.a) * weights[2];
            add_force(molecules, frame.parents[0], force - second - third);
            add_force(molecules, frame.parents[1], second);
            add_force(molecules, frame.parents[2], third);
            if (!Measured) continue;
            reinterpret_cast<float4*>(space.positions[control.status.parity ^ 1])[frame.index] =
                make_float4(0, 0, 0, own.w);
            add_outer_product(virial, to_double(frame.a) * md.field.cutoff, to_double(second));
            add_outer_product(virial, to_double(frame.b) * md.field.cutoff, to_double(third));
            add_outer_product(virial, to_double(frame.arm()) * -md.field.cutoff, to_double(force));
        }
        if (Measured) sums.add(virial);
    }
    if (Measured) sums.flush(control.sums + SUM_INDEX(virial));
}

MD_KERNEL(spread_site_forces, 128) { spread_forces<false>(space, md); }
MD_KERNEL(measure_sites, 128) { spread_forces<true>(space, md); }

// `moved` has the parents' new positions, and receives those of the sites. It may be the same as `before`.
DEVICE void place_sites(const Space& space, const MdArgs& md, const uint4* before, uint4* moved) {
    FOR_EACH(number, md.molecules.site_count) {
        SiteFrame frame(space, md.molecules, moved, number);
        uint4 p = moved[frame.index] = before[frame.index];
        float3 move = separation(space, md.molecules, moved, frame.index, frame.parents[0]) + frame.arm();
        moved[frame.index] = displaced(space, md.integrator, p, space.reference_positions[frame.index],
                                       move * md.field.cutoff);
    }
}

// In a system with sites these two kernels come last, and so they complete the step.
MD_KERNEL(place_sites_after_step, 128) {
    MdControl& control = control_of(space);
    if (!is_due(control, false)) return;
    place_sites(space, md, space.positions[control.status.parity],
                space.positions[control.status.parity ^ 1]);
    end_step(control, md);
}

MD_KERNEL(place_sites_after_minimizer, 128) {
    KernelStatus& status = *space.status;
    place_sites(space, md, space.positions[status.parity], space.positions[status.parity]);
    if (is_last_block(status.finished_blocks) && threadIdx.x == 0) finish_launch(status);
}
