// The reciprocal-space part of smooth particle-mesh Ewald (PME). CPU twin, which defines the terms:
// `engine/src/md/forces/pme/reciprocal.rs`. The kernels appear in the order in which they run:
//
// 1. `spread_charges` spreads the charges onto the grid (four threads per atom).
// 2. `fft_x` and `fft_y` transform it (one block per batch of lines).
// 3. `convolve` transforms along z, multiplies by the influence function, and transforms back along z.
// 4. `inverse_fft_y` and `inverse_fft_x` leave the potential on the grid.
// 5. `gather_forces` interpolates each atom's force and energy (four threads per atom).
//
// A kernel whose name ends in 4 or 6 is for splines of that order. In every grid x varies fastest.
// The spectrum holds only wave numbers 0 to size/2 in x, since the charges are real.

#include "md/fft.cuh"
#include "md/pair_forces.cuh"
#include "md/pme_spread.cuh"
#include "common/vector.cuh"

// The charge that this pass uses for an atom: zero for a mobile atom in the frozen-only pass.
DEVICE float charge_for(const Space& space, const PmeArgs& pme, u32 index) {
    float charge = space.topology.charges[index];
    return pme.frozen_only && !is_frozen(space.positions[space.status->parity][index]) ? 0 : charge;
}

// The largest charge is this many integer units, so a grid point overflows at 128 times that charge.
constexpr float UNITS = 0x1p24f;

#define PME_KERNEL(name) MD_KERNEL(name, 64, const __grid_constant__ PmeArgs pme)
#define RETURN_UNLESS_DUE \
    if (!is_due(control_of(space), pme.measured)) return

extern __shared__ float2 line_memory[];

template <u32 Order>
DEVICE void spread_charges_with(const Space& space, const PmeArgs& pme) {
    __shared__ int window_sums[WINDOW_POINTS];
    RETURN_UNLESS_DUE;
    spread<Order>(space, pme, window_sums, [&](u32 index) {
        return charge_for(space, pme, index) * (UNITS / pme.pme_grid.largest_charge);
    });
}

PME_KERNEL(spread_charges_4) { spread_charges_with<4>(space, pme); }
PME_KERNEL(spread_charges_6) { spread_charges_with<6>(space, pme); }

// Where an axis's entries begin in `PmeArgs::roots` and `PmeArgs::moduli`.
DEVICE u32 start_of(const PmeGrid& pme_grid, int axis) {
    return (axis > 0) * pme_grid.size[0] + (axis > 1) * pme_grid.size[1];
}

DEVICE FftLines lines_along(const PmeArgs& pme, int axis) {
    return FftLines(line_memory, pme.roots + start_of(pme.pme_grid, axis), pme.pme_grid.size[axis],
                    pme.bits[axis]);
}

// Calls `body(first, count)` for each of a block's batches of lines, with a barrier after each.
template <class Body>
DEVICE void for_each_batch(const FftLines& lines, u32 total, Body body) {
    for (u32 first = blockIdx.x << lines.bits; first < total; first += gridDim.x << lines.bits) {
        body(first, min(1u << lines.bits, total - first));
        __syncthreads();
    }
}

// Transforms the charges along x, with two real rows packed into each complex line. It also clears the
// charge grid for the next step.
PME_KERNEL(fft_x) {
    RETURN_UNLESS_DUE;
    const PmeGrid& pme_grid = pme.pme_grid;
    FftLines lines = lines_along(pme, 0);
    u32 length = lines.length, half = length / 2 + 1;
    float scale = pme_grid.largest_charge / UNITS / 2;
    for_each_batch(lines, pme_grid.size[1] * pme_grid.size[2] / 2, [&](u32 first, u32 count) {
        int* rows = pme.charges + u64(first) * 2 * length;
        auto row_of = [&](u32 item) { return rows + item + divmod(item, length).x * length; };
        copy_items(
            threadIdx.x, blockDim.x, count * length,
            [&](u32 item) { return make_int2(row_of(item)[0], row_of(item)[length]); },
            [&](u32 item, int2 both) {
                lines.at(divmod(item, length).y, divmod(item, length).x) =
                    make_float2(both.x * scale, both.y * scale);
                row_of(item)[0] = row_of(item)[length] = 0;
            });
        lines.transform<false>();
        for (u32 item = threadIdx.x; item < count * half; item += blockDim.x) {
            auto [line, k] = divmod(item, half);
            float2 a = lines.at(k, line), b = lines.at(k ? length - k : 0, line),
                   *row = pme.spectrum + u64(first + line) * 2 * half + k;
            row[0] = make_float2(a.x + b.x, a.y - b.y);
            row[half] = make_float2(a.y + b.y, b.x - a.x);
        }
    });
}

// Loads each batch of the `total` lines along y or z, calls `work(first, count)`, and writes the batch back.
// Consecutive points of a line are `across` apart in the spectrum, and lines are numbered in memory order.
template <class Work>
DEVICE void for_each_strided(const PmeArgs& pme, FftLines& lines, u32 across, u32 total, Work work) {
    for_each_batch(lines, total, [&](u32 first, u32 count) {
        u32 line = threadIdx.x & ((1 << lines.bits) - 1), number = first + line,
            stride = blockDim.x >> lines.bits;
        float2* start = pme.spectrum + u64(number / across) * across * lines.length + number % across;
        copy_items(
            threadIdx.x, blockDim.x, line < count ? lines.length << lines.bits : 0,
            [&](u32 item) { return start[u64(item >> lines.bits) * across]; },
            [&](u32 item, float2 value) { lines.at(item >> lines.bits, line) = value; });
        work(first, count);
        for (u32 k = threadIdx.x >> lines.bits; line < count && k < lines.length; k += stride)
            start[u64(k) * across] = lines.at(k, line);
    });
}

template <bool Inverse>
DEVICE void transform_along_y(const PmeArgs& pme) {
    FftLines lines = lines_along(pme, 1);
    u32 half = pme.pme_grid.size[0] / 2 + 1;
    for_each_strided(pme, lines, half, half * pme.pme_grid.size[2],
                     [&](u32, u32) { lines.transform<Inverse>(); });
}

PME_KERNEL(fft_y) {
    RETURN_UNLESS_DUE;
    transform_along_y<false>(pme);
}

// In a slab, the Coulomb interaction is truncated at half the grid's height, which multiplies the influence
// function by 1 - truncation. `engine/src/md/forces/electrostatics.rs` describes the method.
struct SlabCorrection {
    float truncation, half_height, in_plane; // as in the CPU twin, `forces/pme/slab_correction.rs`

    DEVICE SlabCorrection(const PmeGrid& pme_grid, float3 m, u32 x, u32 y, u32 z)
        : truncation(0), half_height(0), in_plane(0) {
        if (pme_grid.normal == 3) return;
        float3 along = make_float3(pme_grid.normal == 0 ? 0 : m.x, pme_grid.normal == 1 ? 0 : m.y,
                                   pme_grid.normal == 2 ? 0 : m.z);
        in_plane = sqrtf(dot(along, along));
        half_height = 3.14159265f / pme_grid.reciprocal[pme_grid.normal][pme_grid.normal];
        truncation = expf(-half_height * in_plane) * ((pme_grid.normal == 0   ? x
                                                       : pme_grid.normal == 1 ? y
                                                                              : z) &
                                                              1
                                                          ? -1
                                                          : 1);
    }

    // Adds the virial from the change of `truncation` under strain. `energy` is that before the correction.
    DEVICE void add_virial(const PmeGrid& pme_grid, float3 m, double energy, double (&virial)[6]) const {
        if (in_plane == 0) return;
        double scale = energy * truncation * half_height, part[6] = {};
        add_outer_product(part, to_double(m) * (scale / in_plane), to_double(m));
#pragma unroll
        for (u32 k = 0; k < 6; k++) virial[k] += k < 3 && k == pme_grid.normal ? -scale * in_plane : part[k];
    }
};

// Transforms along z, multiplies by the influence function, and transforms back along z. A measurement also
// sums the reciprocal-space virial here.
template <bool Measured>
DEVICE void convolve_with(const Space& space, const PmeArgs& pme) {
    __shared__ Sums<6> sums;
    RETURN_UNLESS_DUE;
    const PmeGrid& pme_grid = pme.pme_grid;
    FftLines lines = lines_along(pme, 2);
    u32 half = pme_grid.size[0] / 2 + 1, across = half * pme_grid.size[1];
    auto wave = [&](int axis, u32 k) {
        return float(int(k) - int(2 * k > pme_grid.size[axis] ? pme_grid.size[axis] : 0));
    };
    if (Measured) sums.clear();
    for_each_strided(pme, lines, across, across, [&](u32 first, u32 count) {
        lines.transform<false>();
        u32 line = threadIdx.x & ((1 << lines.bits) - 1), x = (first + line) % half,
            y = (first + line) / half;
        double virial[6] = {};
        for (u32 z = threadIdx.x >> lines.bits; line < count && z < lines.length;
             z += blockDim.x >> lines.bits) {
            float3 m = transform(pme_grid.reciprocal, float(x), wave(1, y), wave(2, z));
            float m2 = dot(m, m), moduli = pme.moduli[x] * pme.moduli[start_of(pme_grid, 1) + y] *
                                           pme.moduli[start_of(pme_grid, 2) + z];
            float uncut = x | y | z ? (pme.frozen_only ? -pme_grid.prefactor : pme_grid.prefactor) * moduli *
                                          expf(-pme_grid.pi2_over_beta2 * m2) / m2
                                    : 0;
            SlabCorrection slab(pme_grid, m, x, y, z);
            float influence = uncut * (1 - slab.truncation);
            float2 charge = lines.at(z, line);
            lines.at(z, line) = make_float2(charge.x * influence, charge.y * influence);
            if (!Measured || uncut == 0) continue;
            double density2 = (x ? 1 : 0.5) * (double(charge.x) * charge.x + double(charge.y) * charge.y),
                   energy = density2 * influence;
            slab.add_virial(pme_grid, m, density2 * uncut, virial);
            virial[0] += energy, virial[1] += energy, virial[2] += energy;
            add_outer_product(virial, to_double(m) * (-2 * energy * (1 / m2 + pme_grid.pi2_over_beta2)),
                              to_double(m));
        }
        if (Measured) sums.add(virial);
        lines.transform<true>();
    });
    if (Measured) sums.flush(control_of(space).sums + SUM_INDEX(virial));
}

PME_KERNEL(convolve) { convolve_with<false>(space, pme); }
PME_KERNEL(convolve_and_measure) { convolve_with<true>(space, pme); }

PME_KERNEL(inverse_fft_y) {
    RETURN_UNLESS_DUE;
    transform_along_y<true>(pme);
}

PME_KERNEL(inverse_fft_x) {
    RETURN_UNLESS_DUE;
    FftLines lines = lines_along(pme, 0);
    u32 length = lines.length, half = length / 2 + 1;
    for_each_batch(lines, pme.pme_grid.size[1] * pme.pme_grid.size[2] / 2, [&](u32 first, u32 count) {
        const float2* rows = pme.spectrum + u64(first) * 2 * half;
        auto load = [&](u32 item) {
            const float2* row = rows + item + divmod(item, half).x * half;
            return make_float4(row[0].x, row[0].y, row[half].x, row[half].y);
        };
        copy_items(threadIdx.x, blockDim.x, count * half, load, [&](u32 item, float4 both) {
            auto [line, k] = divmod(item, half);
            lines.at(k, line) = make_float2(both.x - both.w, both.y + both.z);
            if (k && 2 * k < length)
                lines.at(length - k, line) = make_float2(both.x + both.w, both.z - both.y);
        });
        lines.transform<true>();
        for (u32 item = threadIdx.x; item < count * length; item += blockDim.x) {
            auto [line, k] = divmod(item, length);
            float* row = pme.potentials + u64(first + line) * 2 * length + k;
            float2 both = lines.at(k, line);
            row[0] = both.x, row[length] = both.y;
        }
    });
}

// A step leaves the forces in `MoleculeArgs::pme_forces`, and a measurement adds them to those of the other
// terms. The last block turns the net force into the acceleration that cancels it, which `rattle.cu` applies.
template <u32 Order, bool Measured>
DEVICE void gather_with(const Space& space, const MdArgs& md, const PmeArgs& pme) {
    __shared__ Sums<3> net;
    __shared__ Sums<1> energy;
    RETURN_UNLESS_DUE;
    net.clear(), energy.clear();
    const PmeGrid& pme_grid = pme.pme_grid;
    u32 per_block = blockDim.x / STENCIL_LANES;
    for_each_stencil<Order>(
        space, pme, blockIdx.x * per_block, space.count, gridDim.x * per_block,
        [&](u32 index, bool is_real, const Stencil<Order>& stencil) {
            bool writes = is_real && lane() % STENCIL_LANES == 0;
            float charge = writes ? charge_for(space, pme, index) : 0;
            float4* target = Measured ? md.molecules.forces : md.molecules.pme_forces;
            float4 before = Measured ? target[index] : float4{};
            float3 slope = {};
            float potential = 0;
            stencil.for_own_x(pme_grid, [&](u32 x, float weight, float derivative) {
                float value = 0, along_y = 0, along_z = 0;
#pragma unroll
                for (u32 k = 0; k < Order; k++) {
                    const float* plane = pme.potentials + stencil.plane(pme_grid, k) + x;
                    float plane_value = 0, plane_slope = 0;
#pragma unroll
                    for (u32 j = 0; j < Order; j++) {
                        float own = __ldg(plane + stencil.row(pme_grid, j));
                        plane_value = fmaf(own, stencil.y.weights[j], plane_value),
                        plane_slope = fmaf(own, stencil.y.derivatives[j], plane_slope);
                    }
                    value = fmaf(plane_value, stencil.z.weights[k], value);
                    along_y = fmaf(plane_slope, stencil.z.weights[k], along_y);
                    along_z = fmaf(plane_value, stencil.z.derivatives[k], along_z);
                }
                slope = slope + make_float3(value * derivative, along_y * weight, along_z * weight);
                potential = fmaf(value, weight, potential);
            });
#pragma unroll
            for (u32 distance = 1; distance < STENCIL_LANES; distance *= 2) {
                auto join = [&](auto&... values) {
                    ((values += __shfl_xor_sync(ALL_LANES, values, distance)), ...);
                };
                join(slope.x, slope.y, slope.z, potential);
            }
            float3 f = transform(pme_grid.reciprocal, slope.x * pme_grid.size[0], slope.y * pme_grid.size[1],
                                 slope.z * pme_grid.size[2]) *
                       (-charge / md.field.cutoff);
            if (space.cell_grid.dimensions == 2) f.z = 0;
            float force[3] = {f.x, f.y, f.z};
            float share = charge * potential / 2;
            if (writes)
                target[index] = make_float4(before.x + f.x, before.y + f.y, before.z + f.z, before.w + share);
            net.add(force);
            if (Measured) energy.add<double>({share});
        });
    net.flush(pme.net_force);
    if (Measured) {
        energy.flush(control_of(space).sums + SUM_INDEX(interaction_energy));
        energy.flush(control_of(space).sums + SUM_INDEX(energies) + COULOMB);
    }
    if (!is_last_block(*pme.finished_blocks) || threadIdx.x >= 3) return;
    i64* limbs = pme.net_force[threadIdx.x];
    float sum = 0;
    for (int limb = LIMBS - 1; limb >= 0; limb--) {
        sum = fmaf(to_float(load_volatile(limbs[limb])),
                   limb == 0   ? float(1 / LIMB)
                   : limb == 1 ? 1
                               : float(LIMB),
                   sum);
        limbs[limb] = 0;
    }
    if (!pme.frozen_only) md.molecules.net_force_correction[threadIdx.x] = -sum * pme_grid.inverse_mass;
}

PME_KERNEL(gather_forces_4) { gather_with<4, false>(space, md, pme); }
PME_KERNEL(gather_forces_6) { gather_with<6, false>(space, md, pme); }
PME_KERNEL(gather_and_measure_4) { gather_with<4, true>(space, md, pme); }
PME_KERNEL(gather_and_measure_6) { gather_with<6, true>(space, md, pme); }
