// The pair forces from the neighbor lists and the external forces, with the arguments of every MD kernel.
//
// A halo slot holds the position relative to the tile's center, and a word with the species and any charge. A
// thread sums over its atom's full neighbor list (see `neighbor/listed_atoms.cuh`), so each pair is computed
// twice and no two threads write the same force.
#pragma once
#include <type_traits>

#include "md/thermostat.cuh"
#include "md/external.cuh"
#include "md/mechanics.cuh"
#include "md/pair_styles.cuh"
#include "md/totals.cuh"
#include "neighbor/listed_atoms.cuh"

// What a pass computes besides the forces.
enum class Wanted { FORCES, VIRIAL, ALL };

// Rust twin, with the fields' meanings: `MdControl` in `src/md/args.rs`.
struct MdControl {
    KernelStatus status;
    u32 done, batch_steps;
    u64 first_step;
    double chain[NOSE_HOOVER_CHAIN];
    double work[MAX_RESTRAINTS];
    PendingUpdate pending;
    u32 largest_force;
    i64 sums[TOTAL_SUMS][LIMBS];
};

struct RestraintSetting {
    double k, length, change_per_step;
};

struct IntegratorParams {
    ThermostatParams thermostat;
    u64 seed;
    float dt, max_move2, half_skin2, force_cap;
    RestraintSetting restraints[MAX_RESTRAINTS];
    MechanicsParams mechanics;
    u32 is_minimizing, unused;
};

// Where the many-body kernels leave their forces for the kernel that follows. Each is null if it is unused.
struct ManyBodyColumns {
    float4* embedded_atom; // by index: the force, and in a measurement the energy
    i64* three_body;       // the same four as integers in units of 1 / THREE_BODY_SCALE, in a column each
};
constexpr float THREE_BODY_SCALE = 16777216;

struct MdArgs {
    PairParams pair;
    ExternalField field;
    IntegratorParams integrator;
    const float2* species_masses;           // the mass and its inverse, in a system without `molecules`
    const WallParams* walls;                // by species, then by side of the box
    const ThermostatDraw* thermostat_draws; // by step of the batch
    const float* langevin_temperatures;     // likewise
    MoleculeArgs molecules;
    ManyBodyColumns many_body;
    float* virials;      // null, or for a measurement to add to: the six components of each atom's virial
    float langevin_loss; // 1 − `ThermostatParams::decay`
    u32 has_ghosts;      // 1 in a run over several ranks: the host then ends each step and measurement
};

// The sums for one atom. `energy` and `virial` count each pair in full, so the atom's share is half of them.
struct AtomForce {
    float3 force;
    float virial[6];
    double energy, external_energy;
    float many_body_energy;           // the atom's share, which the many-body kernels have already summed
    double lj_energy, coulomb_energy; // the two parts of `energy`, if the style is charged
};

DEVICE MdControl& control_of(const Space& space) { return *reinterpret_cast<MdControl*>(space.status); }

DEVICE u64 step_of(const MdControl& control) { return control.first_step + control.done; }

// Whether this launch has work to do. The host queues steps ahead, so a launch may find the neighbor lists
// stale, a fault raised, or the batch already complete. A measurement waits for the end of the batch.
DEVICE bool is_due(const MdControl& control, bool measured) {
    // Without short circuits, all four loads are in flight together.
    return !(control.status.stale | control.status.fault) &
           (measured != (control.done < control.batch_steps));
}

// Copies a tile's halo to `halo`. A measurement converts the positions in double
// precision, because a rounded scale factor would bias every energy in the same direction.
template <class PairStyle, bool Measured>
DEVICE void stage_halo(const Space& space, const PairParams& params, const Tile& tile, const uint4* positions,
                       float4* halo) {
    if (threadIdx.x < DUMMY_SLOTS) halo[threadIdx.x] = make_float4(FAR_AWAY, FAR_AWAY, FAR_AWAY, 0);
    auto fetch = [&](u32 index) { return PairStyle::CHARGED ? __ldg(space.topology.charges + index) : 0; };
    for_each_in_halo(space.cell_grid, tile, positions, fetch,
                     [&](const HaloRun&, u32 slot, int3 q, uint4 p, float charge) {
                         float3 r = Measured ? transform<double>(space.cell_grid.to_length_f64, q.x, q.y, q.z)
                                             : transform<float>(space.cell_grid.to_length, q.x, q.y, q.z);
                         u32 word = species_of(p);
                         if constexpr (PairStyle::CHARGED) word = PairStyle::pack(params, word, charge);
                         halo[slot] = make_float4(r.x, r.y, r.z, __uint_as_float(word));
                     });
}

// Sums the pair interactions of the atom in `slot` over its neighbor list.
template <class PairStyle, Wanted What, class Column>
DEVICE AtomForce pair_force(const PairParams& pair_params, Column halo, u32 slot, AtomList list) {
    constexpr bool Measured = What == Wanted::ALL;
    float4 self = halo.at(slot, 0);
    PairStyle pair_style(pair_params, __float_as_uint(self.w));
    AtomForce atom_force = {};
    // Energies move to double precision after each line. In a crystal every atom would round a long `float` sum
    // in the same way, so the errors would add up.
    float energy = 0, lj_energy = 0, coulomb_energy = 0;
    auto add_pair = [&](u32 word, u32 half) {
        float4 other = halo.at(word, half);
        float3 d = make_float3(self.x - other.x, self.y - other.y, self.z - other.z);
        PairTerm term = pair_style.template term<Measured>(dot(d, d), __float_as_uint(other.w));
        float factor = term.within ? term.force_over_r : 0;
        if (term.within) atom_force.force = add_scaled(atom_force.force, d, term.force_over_r);
        if (What != Wanted::FORCES) {
            float3 f = scaled(d, factor);
            energy += term.within ? term.energy : 0;
            lj_energy += term.lj_energy, coulomb_energy += term.coulomb_energy;
            atom_force.virial[0] = fmaf(f.x, d.x, atom_force.virial[0]);
            atom_force.virial[1] = fmaf(f.y, d.y, atom_force.virial[1]);
            atom_force.virial[2] = fmaf(f.z, d.z, atom_force.virial[2]);
            atom_force.virial[3] = fmaf(f.x, d.y, atom_force.virial[3]);
            atom_force.virial[4] = fmaf(f.x, d.z, atom_force.virial[4]);
            atom_force.virial[5] = fmaf(f.y, d.z, atom_force.virial[5]);
        }
    };
    for_each_entry(list, add_pair, [&] {
        if (Measured) atom_force.energy += energy;
        if (Measured && PairStyle::CHARGED)
            atom_force.lj_energy += lj_energy, atom_force.coulomb_energy += coulomb_energy;
        energy = lj_energy = coulomb_energy = 0;
    });
    return atom_force;
}

template <bool Measured>
DEVICE void add_external_forces(const Space& space, const MdArgs& md, u32 index, uint4 p, float mass,
                                AtomForce& atom_force) {
    const ExternalField& field = md.field;
    atom_force.force =
        add_scaled(atom_force.force, make_float3(field.gravity[0], field.gravity[1], field.gravity[2]), mass);
    const MechanicsParams& mechanics = md.integrator.mechanics;
    if (mechanics.group_count) atom_force.force = add_scaled(atom_force.force, push_on(mechanics, p), 1);
    bool falls = Measured && has_gravity(field);
    if (!field.walled_sides && !falls && !mechanics.indenter.stiffness) return;
    i64 fixed[3];
    unwrap_fixed(space.cell_grid, p, space.images[index], fixed);
    atom_force.external_energy =
        add_wall_forces(field, md.walls + 6 * species_of(p), fixed, atom_force.force);
    if (mechanics.indenter.stiffness)
        atom_force.external_energy += add_indenter_force(space.cell_grid, mechanics, field.cutoff,
                                                         step_of(control_of(space)), fixed, atom_force.force);
    if (falls) atom_force.external_energy += mass * gravity_potential(space.cell_grid, field, fixed);
}

// Sums the parts of an atom's force over the lanes that share it. All lanes of the warp must call it.
template <Wanted What>
DEVICE void join_shares(AtomForce& part) {
#pragma unroll
    for (u32 distance = 1; distance < SHARING_LANES; distance *= 2) {
        auto join = [&](auto&... values) { ((values += __shfl_xor_sync(ALL_LANES, values, distance)), ...); };
        join(part.force.x, part.force.y, part.force.z);
        if (What == Wanted::ALL) join(part.energy, part.lj_energy, part.coulomb_energy);
#pragma unroll
        for (int k = 0; k < 6 && What != Wanted::FORCES; k++) join(part.virial[k]);
    }
}

// Adds the many-body forces on an atom, and clears the sums of the three-body kernels for the next pass.
template <Wanted What>
DEVICE void take_many_body_forces(const Space& space, const MdArgs& md, u32 index, AtomForce& atom_force) {
    if (md.many_body.embedded_atom) {
        float4 own = md.many_body.embedded_atom[index];
        atom_force.force = add_scaled(atom_force.force, xyz(own), 1);
        atom_force.many_body_energy += own.w;
    }
    if (!md.many_body.three_body) return;
    auto take = [&](u32 component) {
        i64& sum = md.many_body.three_body[u64(component) * space.count + index];
        i64 value = sum;
        if (value) sum = 0;
        return to_float(value) / THREE_BODY_SCALE;
    };
    atom_force.force = add_scaled(atom_force.force, make_float3(take(0), take(1), take(2)), 1);
    if (What == Wanted::ALL) atom_force.many_body_energy += take(3);
}

// Adds `share` of a virial to the atom's own, if the measurement was asked for those.
DEVICE void add_atom_virial(const MdArgs& md, u32 index, const float (&virial)[6], float share) {
    if (!md.virials) return;
#pragma unroll
    for (int k = 0; k < 6; k++) md.virials[6 * u64(index) + k] += share * virial[k];
}

// The style of a system with no pair potential. Its kernels read no neighbor list.
struct NoPairs {};

// Computes each atom's pair force, and calls `finish(index, atom_force, values)`. `prepare(index)` comes
// before the atom's pairs, to prefetch for that. If `summed`, the `values` that `finish` sets are added to
// `MdControl::sums`. Returns whether the launch was due. The kernel that ends the step or the measurement
// resets the tile counter.
template <class PairStyle, Wanted What, class Values, class Prepare, class Finish>
DEVICE bool for_each_atom_force(const Space& space, const MdArgs& md, u32 lane_bits, bool summed,
                                Prepare prepare, Finish finish) {
    __shared__ FieldSums<Values> sums;
    MdControl& control = control_of(space);
    bool due = is_due(control, What != Wanted::FORCES);
    if (summed) sums.clear();
    auto complete = [&](bool is_owner, u32 index, AtomForce& atom_force) {
        Values values = {};
        if (is_owner) {
            take_many_body_forces<What>(space, md, index, atom_force);
            if (What == Wanted::ALL) add_atom_virial(md, index, atom_force.virial, 0.5f);
            atom_force.force = scaled(atom_force.force, 1 / md.field.cutoff);
            finish(index, atom_force, values);
        }
        if (summed) sums.add(values);
    };
    if constexpr (std::is_same_v<PairStyle, NoPairs>) {
        FOR_EACH(index, due ? (space.count + 31) & ~31u : 0) {
            AtomForce atom_force = {};
            if (index < space.count) prepare(index);
            complete(index < space.count && !is_ghost(space, index), index, atom_force);
        }
    } else {
        for_each_listed_atom<AtomForce>(
            space, due, lane_bits,
            [&](const Tile& tile, const uint4* positions, float4* halo) {
                stage_halo<PairStyle, What == Wanted::ALL>(space, md.pair, tile, positions, halo);
            },
            [&](OwnedParticle me, auto halo, AtomList list) {
                prepare(me.index);
                return pair_force<PairStyle, What>(md.pair, halo, me.slot, list);
            },
            [&](bool is_owner, u32 index, AtomForce& atom_force) {
                if (lane_bits) join_shares<What>(atom_force);
                complete(is_owner, index, atom_force);
            });
    }
    if (due && summed) sums.flush(control.sums);
    return due;
}

// Stores an atom's share of the energies and the virial.
template <class Values>
DEVICE void store_energy_and_virial(const AtomForce& atom_force, Values& values) {
    values.interaction_energy = atom_force.energy / 2;
    values.external_energy = atom_force.external_energy;
#pragma unroll
    for (int k = 0; k < 6; k++) values.virial[k] = atom_force.virial[k] / 2;
}

// The launch bounds that limit a kernel to this many registers a thread.
constexpr int blocks_for(int registers) { return registers < 64 ? 2 : 1; }
constexpr int threads_for(int registers) { return 65536 / registers / blocks_for(registers) / 128 * 128; }

// Declares a kernel that uses up to `registers` registers a thread, in blocks of up to `MAX_WARPS` warps.
#define MD_KERNEL(name, registers, ...)                                                         \
    extern "C" __global__ void __launch_bounds__(threads_for(registers), blocks_for(registers)) \
        name(const __grid_constant__ Space space, const __grid_constant__ MdArgs md, ##__VA_ARGS__)
