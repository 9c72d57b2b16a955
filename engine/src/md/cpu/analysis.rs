//! Runs an [`AnalysisQuery`] on the CPU: the histograms and sums behind g(r), the mean squared displacement,
//! density profiles, cluster sizes and the local structure.
//! CUDA twin: `kernels/cuda/md/analysis.cu`.

use std::f64::consts::TAU;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DMat3, DVec3, I64Vec3};

use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery, PARTNER, SELECTED};
use rayon::prelude::*;

use crate::md::forces::atom_lookup::AtomLookup;
use crate::neighbor::MdNeighborList;
use crate::space::{NearestNeighbors, unwrap_fixed};

/// Fewest atoms in a chunk. Chunks are summed separately and then added in order, so that the result does
/// not depend on the number of threads.
const CHUNK: usize = 1024;
/// The parent of a root in the union-find forest of clusters.
const NONE: u32 = u32::MAX;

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
        AnalysisQuery::ClusterSizes => atoms.count_clusters(),
        AnalysisQuery::StructureCounts => {
            atoms.sum(bins, |index, counts| counts[atoms.nearest(index).structure() as usize] += 1.0)
        }
        AnalysisQuery::LocalStructure => {
            let value = |index| atoms.nearest(index).structure_or_centrosymmetry(params.min_neighbors);
            let by_index: Vec<_> = atoms.indices().map(value).collect();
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

impl AnalysisPass<'_> {
    /// Whether the atom is among those that the query covers (`SELECTED`), or among their partners
    /// (`PARTNER`).
    fn is_in(&self, role: u8, index: usize) -> bool {
        let columns = &self.neighbors.columns;
        let set = if role == SELECTED { &self.params.species } else { &self.params.partner_species };
        set.contains(columns.positions[index].species())
            && (self.marks.is_empty() || self.marks[columns.velocities[index].id as usize] & role != 0)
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

    /// Calls `add(index, sums)` for each atom of the selected species, and returns the `length` sums.
    fn sum(&self, length: usize, add: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f64> {
        let chunk = CHUNK.max(self.neighbors.reference_positions.len() / 1024);
        let chunks = self.indices().fold_chunks_with(chunk, vec![0.0; length], |mut sums, index| {
            if self.is_selected(index) {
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

    /// The histogram of cluster sizes, followed by the largest size. Clusters are found by a lock-free
    /// union-find, in which each atom points to a parent of lower index.
    fn count_clusters(&self) -> Vec<f64> {
        let [parents, sizes] =
            [NONE, 0].map(|start| self.indices().map(|_| AtomicU32::new(start)).collect::<Vec<_>>());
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
        members().for_each(|index| _ = sizes[root_of(index)].fetch_add(1, Relaxed));
        let (bins, mut counts) = (self.params.bins as usize, vec![0.0; self.params.bins as usize + 1]);
        for size in sizes.into_iter().map(AtomicU32::into_inner).filter(|&size| size > 0) {
            counts[(size as usize).min(bins) - 1] += 1.0;
            counts[bins] = f64::max(counts[bins], size.into());
        }
        counts
    }
}
