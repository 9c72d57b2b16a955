// The pair forces from the neighbor lists and the external forces, with the arguments of every MD kernel.
//
// One block takes one tile, and stages its halo in shared memory as `float4`: the position relative to the
// tile's center, and a word with the species and any charge. A halo that does not fit is staged in global
// memory instead. One thread takes one atom, or a share of its neighbors, and sums over its full neighbor
// list, so each pair is computed twice and no two threads write the same force.
#pragma once
#include "md/thermostat.cuh"
#include "md/external.cuh"
#include "md/pair_styles.cuh"
#include "md/totals.cuh"
#include "neighbor/tile.cuh"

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
};

struct MdArgs {
    PairParams pair;
    ExternalField field;
    IntegratorParams integrator;
    const float2* species_masses;           // the mass and its inverse, in a system without `molecules`
    const WallParams* walls;                // by species, then by side of the box
    const ThermostatDraw* thermostat_draws; // by step of the batch
    const float* langevin_temperatures;     // likewise
    MoleculeArgs molecules;
    float langevin_loss; // 1 − `ThermostatParams::decay`
    u32 unused;
};

// The sums for one atom. `energy` and `virial` count each pair in full, so the atom's share is half of them.
struct AtomForce {
    float3 force;
    float virial[6];
    double energy, external_energy;
    double lj_energy, coulomb_energy; // the two parts of `energy`, if the style is charged
};

extern __shared__ float4 shared_halo[];

DEVICE MdControl& control_of(const Space& space) { return *reinterpret_cast<MdControl*>(space.status); }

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

// Sums the pair interactions of the atom in `slot` over its neighbor list: `lines` lines of eight slots.
// `next` is the first line.
template <class PairStyle, Wanted What, class Column>
DEVICE AtomForce pair_force(const PairParams& pair_params, Column halo, u32 slot, const uint4* list,
                            u32 lines, uint4 next) {
    constexpr bool Measured = What == Wanted::ALL;
    float4 self = halo.at(slot, 0);
    PairStyle pair_style(pair_params, __float_as_uint(self.w));
    AtomForce atom_force = {};
#pragma unroll 1
    for (; lines; lines--) {
        u32 words[4] = {next.x, next.y, next.z, next.w};
        next = next_line(list, lines);
        // Energies move to double precision after each line. In a crystal every atom would round a long
        // `float` sum in the same way, so the errors would add up.
        float energy = 0, lj_energy = 0, coulomb_energy = 0;
#pragma unroll
        for (int entry = 0; entry < 8; entry++) {
            float4 other = halo.at(words[entry / 2], entry & 1);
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
        }
        if (Measured) atom_force.energy += energy;
        if (Measured && PairStyle::CHARGED)
            atom_force.lj_energy += lj_energy, atom_force.coulomb_energy += coulomb_energy;
    }
    return atom_force;
}

template <bool Measured>
DEVICE void add_external_forces(const Space& space, const MdArgs& md, u32 index, uint4 p, float mass,
                                AtomForce& atom_force) {
    const ExternalField& field = md.field;
    atom_force.force =
        add_scaled(atom_force.force, make_float3(field.gravity[0], field.gravity[1], field.gravity[2]), mass);
    bool falls = Measured && has_gravity(field);
    if (!field.walled_sides && !falls) return;
    i64 fixed[3];
    unwrap_fixed(space.cell_grid, p, space.images[index], fixed);
    atom_force.external_energy =
        add_wall_forces(field, md.walls + 6 * species_of(p), fixed, atom_force.force);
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

// Computes each atom's pair force, and calls `finish(index, atom_force, values)`. `prepare(index)` comes
// before the atom's pairs, to prefetch for that. If `summed`, the `values` that `finish` sets are added to
// `MdControl::sums`. Returns whether the launch was due. The kernel that ends the step or the measurement
// resets the tile counter.
template <class PairStyle, Wanted What, class Values, class Prepare, class Finish>
DEVICE bool for_each_atom_force(const Space& space, const MdArgs& md, u32 lane_bits, bool summed,
                                Prepare prepare, Finish finish) {
    __shared__ FieldSums<Values> sums;
    __shared__ Tile tiles[2];
    __shared__ u32 drawn;
    MdControl& control = control_of(space);
    // The first tile is fetched together with the status, which saves a small system a wait for memory.
    bool due = is_due(control, What != Wanted::FORCES);
    u32 tile_count = control.status.tiles;
    const uint4* positions = space.positions[control.status.parity];
    if (warp() == 0) copy_tile(space.tiles[blockIdx.x], tiles[0]);
    if (!due) return false;
    if (summed) sums.clear();
    // The shuffle keeps the address in a register, where the compiler would compute it again for every line.
    SharedColumn shared_column(shared_halo);
    shared_column.base = __shfl_sync(ALL_LANES, shared_column.base, 0);
    for (u32 number = blockIdx.x, turn = 0; number < tile_count; turn ^= 1) {
        __syncthreads();
        if (threadIdx.x == 0) number = draw_tile(control.status, tile_count);
        const Tile& tile = tiles[turn];
        bool fits = tile.slots <= space.shared_slots;
        float4* spilled = reinterpret_cast<float4*>(space.spill) + u64(blockIdx.x) * space.spill_slots;
        u32 lanes = tile.owned << lane_bits;
        auto warp_list_at = [&](u32 rank) {
            return rank < lanes ? space.warp_lists[tile.first_warp_list + rank / 32] : uint2{};
        };
        auto first_line = [&](uint2 warp_list) {
            prefetch_lines(space, warp_list);
            return warp_list.y ? __ldcs(list_of(space, warp_list)) : uint4{};
        };
        uint2 warp_list = warp_list_at(threadIdx.x);

        if (fits) stage_halo<PairStyle, What == Wanted::ALL>(space, md.pair, tile, positions, shared_halo);
        else stage_halo<PairStyle, What == Wanted::ALL>(space, md.pair, tile, positions, spilled);
        uint4 line = first_line(warp_list);
        if (threadIdx.x == 0) drawn = number;
        __syncthreads();
        number = drawn;
        if (number < tile_count && warp() == warps() - 1) copy_tile(space.tiles[number], tiles[turn ^ 1]);

        for (u32 rank = threadIdx.x; rank - lane() < lanes; rank += blockDim.x) {
            if (rank >= blockDim.x) warp_list = warp_list_at(rank), line = first_line(warp_list);
            Values values = {};
            AtomForce atom_force = {};
            OwnedParticle me = {};
            if (rank < lanes) {
                const uint4* list = list_of(space, warp_list);
                u32 along = rank >> lane_bits;
                me = lane_bits ? OwnedParticle{tile.own_source[0] + along, tile.own_slot[0] + along}
                               : owned_particle(tile, rank);
                prepare(me.index);
                atom_force = fits ? pair_force<PairStyle, What>(md.pair, shared_column, me.slot, list,
                                                                warp_list.y, line)
                                  : pair_force<PairStyle, What>(md.pair, SpilledColumn{spilled}, me.slot,
                                                                list, warp_list.y, line);
            }
            if (lane_bits) join_shares<What>(atom_force);
            if (rank < lanes && !(rank & ((1 << lane_bits) - 1))) {
                atom_force.force = scaled(atom_force.force, 1 / md.field.cutoff);
                finish(me.index, atom_force, values);
            }
            if (summed) sums.add(values);
        }
    }
    if (summed) sums.flush(control.sums);
    return true;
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
