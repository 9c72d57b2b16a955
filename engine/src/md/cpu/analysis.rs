//! Runs an [`AnalysisQuery`] on the CPU: the histograms and sums behind g(r), the mean squared displacement,
//! density profiles, cluster sizes and the local structure.
//! CUDA twin: `kernels/cuda/md/analysis.cu`.

use std::f64::consts::TAU;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DMat3, DVec3, I64Vec3};

use meniscus_kernels::layout::GHOST;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery, PARTNER, SELECTED};
use rayon::prelude::*;

use crate::md::forces::atom_lookup::AtomLookup;
use crate::neighbor::MdNeighborList;
use crate::space::{NearestNeighbors, unwrap_fixed};

/// Fewest atoms in a chunk. Chunks are summed separately and then added in order, so that the result does
/// not depend on the number of threads.
const CHUNK: usize = 1024;
/// The parent of a root in the union-find forest of clusters.
pub(in crate::md) const NONE: u32 = u32::MAX;

struct AnalysisPass<'a> {
    neighbors: &'a MdNeighborList,
    params: &'a AnalysisParams,
    marks: &'a [u8],
}

/// Returns the numbers that [`AnalysisQuery`] documents for `query`. `msd_origins` holds one origin set
/// after another, each indexed by atom id, and grows when a query names a new set.
pub(in crate::md) fn run_query(
    neighbors: &MdNeighborList,
    lookup: Option<&AtomLookup>,
    msd_origins: &mut Vec<[i64; 3]>,
    query: AnalysisQuery,
    params: &AnalysisParams,
    marks: &[u8],
) -> Vec<f64> {
    let (atoms, bins) = (AnalysisPass { neighbors, params, marks }, params.bins as usize);
    let to_length = DMat3::from_cols_array_2d(&neighbors.cell_grid.to_length_f64);
    match query {
        AnalysisQuery::PairDistances => atoms.sum(bins, |index, counts| {
            neighbors.visit_within(params, index, |other, offset| {
                let skipped = lookup.filter(|_| params.skips_bonded == 1);
                if atoms.is_in(PARTNER, other) && !skipped.is_some_and(|bonds| bonds.are_bonded(index, other))
                {
                    counts[((offset.length() / params.range * bins as f32) as usize).min(bins - 1)] += 1.0;
                }
            });
        }),
        AnalysisQuery::Displacements { origin_set, reset_origins } => {
            let ids = &neighbors.columns.velocities;
            msd_origins.resize(msd_origins.len().max((origin_set + 1) * ids.len()), [0; 3]);
            let msd_origins = &mut msd_origins[origin_set * ids.len()..];
            let sums = atoms.sum_mobile(|index| {
                let d = to_length
                    * (atoms.unwrapped_position(index) - I64Vec3::from(msd_origins[ids[index].id as usize]))
                        .as_dvec3();
                [1.0, d.x, d.y, d.z, d.x * d.x, d.y * d.y, d.z * d.z]
            });
            for index in (0..ids.len())
                .filter(|&index| reset_origins && atoms.is_selected(index) && atoms.is_mobile(index))
            {
                msd_origins[ids[index].id as usize] = atoms.unwrapped_position(index).into();
            }
            sums
        }
        AnalysisQuery::DenseCenter => atoms.sum_mobile(|index| {
            let mut count = 0;
            neighbors.visit_within(params, index, |other, _| count += u32::from(atoms.is_mobile(other)));
            let [x, y, z] = [0, 1, 2].map(|axis| {
                match (atoms.unwrapped_position(index)[axis] as f64, params.edges[axis]) {
                    (fixed, 0.0) => (0.0, fixed),
                    (fixed, edge) => libm::sincos(TAU * fixed / edge),
                }
            });
            if count < params.min_neighbors { [0.0; 7] } else { [1.0, x.1, x.0, y.1, y.0, z.1, z.0] }
        }),
        AnalysisQuery::DensityProfile => atoms.sum(bins, |index, counts| {
            let offset = [0, 1, 2].map(|axis| {
                match (atoms.unwrapped_position(index)[axis] as f64 - params.center[axis], params.edges[axis])
                {
                    (offset, 0.0) => offset,
                    (offset, edge) => offset - edge * (offset / edge + 0.5).floor(),
                }
            });
            let fraction = match offset.get(params.axis as usize) {
                Some(offset) => offset / params.span + 0.5,
                None => (to_length * DVec3::from(offset)).length() / f64::from(params.range),
            };
            if (0.0..1.0).contains(&fraction) {
                counts[(fraction * bins as f64) as usize] += 1.0;
            }
        }),
        AnalysisQuery::ClusterSizes => {
            let roots = cluster_roots(neighbors, params, marks);
            cluster_histogram(bins, cluster_sizes(&roots, |_| true).into_iter())
        }
        AnalysisQuery::StructureCounts => {
            atoms.sum(bins, |index, counts| counts[atoms.nearest(index).structure() as usize] += 1.0)
        }
        AnalysisQuery::LocalStructure => {
            let by_index = local_structure(neighbors, params);
            let mut by_id = vec![0.0; by_index.len()];
            neighbors
                .columns
                .velocities
                .iter()
                .zip(by_index)
                .for_each(|(stored, value)| by_id[stored.id as usize] = value.into());
            by_id
        }
    }
}

/// By index: the result of [`AnalysisQuery::LocalStructure`], which is 0 for a ghost.
pub(in crate::md) fn local_structure(neighbors: &MdNeighborList, params: &AnalysisParams) -> Vec<f32> {
    let atoms = AnalysisPass { neighbors, params, marks: &[] };
    let value = |index: usize| match neighbors.columns.velocities[index].is_ghost() {
        true => 0.0,
        false => atoms.nearest(index).structure_or_centrosymmetry(params.min_neighbors),
    };
    atoms.indices().map(value).collect()
}

/// By index: the lowest index in the atom's cluster, or [`NONE`] if the query does not cover it.
pub(in crate::md) fn cluster_roots(
    neighbors: &MdNeighborList,
    params: &AnalysisParams,
    marks: &[u8],
) -> Vec<u32> {
    AnalysisPass { neighbors, params, marks }.cluster_roots()
}

/// By index: how many of the atoms that count have it as their root.
pub(in crate::md) fn cluster_sizes(roots: &[u32], counts: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut sizes = vec![0; roots.len()];
    (0..roots.len())
        .filter(|&index| roots[index] != NONE && counts(index))
        .for_each(|index| sizes[roots[index] as usize] += 1);
    sizes
}

/// The histogram of the `sizes` above 0, followed by the largest.
pub(in crate::md) fn cluster_histogram(bins: usize, sizes: impl Iterator<Item = u32>) -> Vec<f64> {
    let mut counts = vec![0.0; bins + 1];
    for size in sizes.filter(|&size| size > 0) {
        counts[(size as usize).min(bins) - 1] += 1.0;
        counts[bins] = f64::max(counts[bins], size.into());
    }
    counts
}

impl AnalysisPass<'_> {
    /// Whether the atom is among those that the query covers (`SELECTED`), or among their partners
    /// (`PARTNER`).
    fn is_in(&self, role: u8, index: usize) -> bool {
        let columns = &self.neighbors.columns;
        let set = if role == SELECTED { &self.params.species } else { &self.params.partner_species };
        set.contains(columns.positions[index].species())
            && (self.marks.is_empty()
                || self.marks[(columns.velocities[index].id & !GHOST) as usize] & role != 0)
    }

    fn is_selected(&self, index: usize) -> bool {
        self.is_in(SELECTED, index)
    }

    fn nearest(&self, index: usize) -> NearestNeighbors {
        let mut nearest = NearestNeighbors::default();
        self.neighbors.visit_within(self.params, index, |_, offset| nearest.add(offset));
        nearest
    }

    fn is_mobile(&self, index: usize) -> bool {
        !self.neighbors.columns.positions[index].is_frozen()
    }

    /// The atom's position in fixed-point units, with its image flags applied.
    fn unwrapped_position(&self, index: usize) -> I64Vec3 {
        let MdNeighborList { cell_grid, columns, .. } = self.neighbors;
        unwrap_fixed(cell_grid, columns.positions[index].fixed, columns.images[index]).into()
    }

    fn indices(&self) -> rayon::range::Iter<usize> {
        (0..self.neighbors.reference_positions.len()).into_par_iter()
    }

    /// Calls `add(index, sums)` for each owned atom of the selected species, and returns the `length` sums.
    fn sum(&self, length: usize, add: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
        let chunk = CHUNK.max(self.neighbors.reference_positions.len() / 1024);
        let chunks = self.indices().fold_chunks_with(chunk, vec![0.0; length], |mut sums, index| {
            if self.is_selected(index) && !self.neighbors.columns.velocities[index].is_ghost() {
                add(index, &mut sums);
            }
            sums
        });
        let chunks: Vec<_> = chunks.collect();
        (0..length).map(|k| chunks.iter().map(|chunk| chunk[k]).sum()).collect()
    }

    /// Sums `terms` over the atoms of the selected species that are not frozen.
    fn sum_mobile<const N: usize>(&self, terms: impl Fn(usize) -> [f64; N] + Sync) -> Vec<f64> {
        self.sum(N, |index, sums| {
            if self.is_mobile(index) {
                sums.iter_mut().zip(terms(index)).for_each(|(sum, part)| *sum += part);
            }
        })
    }

    /// Clusters are found by a lock-free union-find, in which each atom points to a parent of lower index.
    fn cluster_roots(&self) -> Vec<u32> {
        let parents: Vec<_> = self.indices().map(|_| AtomicU32::new(NONE)).collect();
        let root_of = |mut index: usize| loop {
            let parent = parents[index].load(Relaxed);
            let Some(next) = parents.get(parent as usize).map(|next| next.load(Relaxed)) else { break index };
            if next != NONE {
                parents[index].store(next, Relaxed);
            }
            index = parent as usize;
        };
        let join = |a: usize, b: usize| loop {
            let (a, b) = (root_of(a), root_of(b));
            if a == b || parents[a.max(b)].compare_exchange(NONE, a.min(b) as u32, Relaxed, Relaxed).is_ok() {
                break;
            }
        };
        let members = || self.indices().with_min_len(CHUNK).filter(|&index| self.is_selected(index));
        members().for_each(|index| {
            self.neighbors.visit_within(self.params, index, |other, _| {
                if other < index && self.is_selected(other) {
                    join(index, other);
                }
            });
        });
        self.indices()
            .map(|index| if self.is_selected(index) { root_of(index) as u32 } else { NONE })
            .collect()
    }
}
