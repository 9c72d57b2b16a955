//! Runs the queries of analyses over several ranks. They run on the host, on a copy of the atoms with as wide a layer of
//! ghosts as they need.

use std::collections::BTreeMap;

use glam::{DMat3, I64Vec3};
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery, SELECTED};
use meniscus_kernels::layout::{GhostLink, ParticleColumns, Timings, keep_owned};

use super::RankedMd;
use crate::api::solver::Halt;
use crate::md::cpu::analysis::{
    self, NONE, cluster_histogram, cluster_roots, cluster_sizes, local_structure,
};
use crate::neighbor::{CpuGhosts, GhostExchange, MdNeighborList};
use crate::ranks::delivery::IdOrder;
use crate::space::unwrap_fixed;

impl RankedMd {
    /// `columns` are the atoms that this rank owns.
    pub(super) fn run_query_on(
        &mut self,
        mut columns: ParticleColumns,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt> {
        let ranks = self.decomposition.ranks().clone();
        if let AnalysisQuery::Displacements { origin_set, reset_origins } = query {
            return Ok(self.displacements(&columns, params, marks, origin_set, reset_origins));
        }
        let range = if query == AnalysisQuery::DensityProfile { 0.0 } else { params.range.into() };
        let (mut link, plan) = self.decomposition.add_ghosts(&self.cell_grid, &mut columns, range);
        let sorted = MdNeighborList::without_lists(self.cell_grid, columns);
        Halt::agree(&ranks, sorted.as_ref().map(drop).map_err(|&fault| fault.into()))?;
        let atoms = sorted?;
        Ok(match query {
            AnalysisQuery::LocalStructure => {
                let velocities = &atoms.columns.velocities;
                let mut values = local_structure(&atoms, params);
                keep_owned(&mut values, velocities);
                let ids = velocities.iter().filter(|stored| !stored.is_ghost()).map(|stored| stored.id);
                IdOrder::of_dense(&ranks, ids.collect(), self.atoms)
                    .sort(values)
                    .into_iter()
                    .map(f64::from)
                    .collect()
            }
            AnalysisQuery::ClusterSizes => {
                let (ghosts, counts) = CpuGhosts::find(&self.cell_grid, &atoms.columns, &plan);
                link.connect(counts);
                self.count_clusters(&atoms, params, marks, &ghosts, &mut link)
            }
            _ => {
                let mut sums = analysis::run_query(&atoms, None, &mut Vec::new(), query, params, marks);
                ranks.sum_each(&mut sums);
                sums
            }
        })
    }

    /// Each atom's position goes to the rank that keeps its origins.
    fn displacements(
        &mut self,
        columns: &ParticleColumns,
        params: &AnalysisParams,
        marks: &[u8],
        origin_set: usize,
        reset_origins: bool,
    ) -> Vec<f64> {
        let ranks = self.decomposition.ranks();
        let ParticleColumns { positions, velocities, images, .. } = columns;
        let order = IdOrder::of_dense(ranks, velocities.iter().map(|stored| stored.id).collect(), self.atoms);
        let share = ranks.share(self.atoms);
        self.msd_origins.resize(self.msd_origins.len().max((origin_set + 1) * share.len()), [0; 3]);
        let origins = &mut self.msd_origins[origin_set * share.len()..];
        let atoms = order.sort(positions.clone()).into_iter().zip(order.sort(images.clone()));
        let to_length = DMat3::from_cols_array_2d(&self.cell_grid.to_length_f64);
        let mut sums = vec![0.0; 7];
        for ((id, (position, image)), origin) in share.zip(atoms).zip(origins) {
            if position.is_frozen()
                || !params.species.contains(position.species())
                || marks.get(id).is_some_and(|mark| mark & SELECTED == 0)
            {
                continue;
            }
            let now = unwrap_fixed(&self.cell_grid, position.fixed, image);
            let d = to_length * (I64Vec3::from(now) - I64Vec3::from(*origin)).as_dvec3();
            sums.iter_mut()
                .zip([[1.0].as_slice(), d.as_ref(), (d * d).as_ref()].into_iter().flatten())
                .for_each(|(sum, part)| *sum += part);
            if reset_origins {
                *origin = now;
            }
        }
        ranks.sum_each(&mut sums);
        sums
    }

    /// Each rank finds the clusters among its atoms and ghosts. A ghost then links its cluster to that of its owner, and
    /// the clusters with such links are joined on all ranks alike.
    fn count_clusters(
        &self,
        atoms: &MdNeighborList,
        params: &AnalysisParams,
        marks: &[u8],
        ghosts: &CpuGhosts,
        link: &mut dyn GhostLink,
    ) -> Vec<f64> {
        let ranks = self.decomposition.ranks();
        let roots = cluster_roots(atoms, params, marks);
        let mut sizes = cluster_sizes(&roots, |index| !atoms.columns.velocities[index].is_ghost());
        let label = |root: u32| (ranks.rank() as u64) << 32 | u64::from(root);
        let mut labels: Vec<_> = roots.iter().map(|&root| label(root)).collect();
        let timings = &mut Timings::default();
        let mut exchange = Some(GhostExchange::new(ghosts, link, timings));
        GhostExchange::overlap(&mut exchange, &mut labels[..], |labels| labels, |_, _| ());
        let linked = ghosts
            .ghosts
            .iter()
            .map(|&index| index as usize)
            .filter(|&index| roots[index] != NONE && sizes[roots[index] as usize] > 0);
        let mut links: Vec<_> = linked.map(|index| [label(roots[index]), labels[index]]).collect();
        links.sort_unstable();
        links.dedup();
        let links = ranks.concat(links);

        let mut parents: BTreeMap<_, _> = links.iter().flatten().map(|&label| (label, label)).collect();
        let own = parents
            .range(label(0)..=label(NONE))
            .map(|(&label, _)| [label, std::mem::take(&mut sizes[label as u32 as usize]).into()]);
        let parts = ranks.concat(own.collect());
        for [a, b] in links {
            let [a, b] = [a, b].map(|label| root_of(&mut parents, label));
            parents.insert(a.max(b), a.min(b));
        }
        let mut joined = BTreeMap::<_, u32>::new();
        parts.into_iter().for_each(|[label, size]| {
            *joined.entry(root_of(&mut parents, label)).or_default() += size as u32
        });

        let bins = params.bins as usize;
        let mut counts = cluster_histogram(
            bins,
            sizes.into_iter().chain(joined.into_values().filter(|_| ranks.rank() == 0)),
        );
        counts[bins] = ranks.reduce(counts[bins], f64::max);
        ranks.sum_each(&mut counts[..bins]);
        counts
    }
}

/// Halves the path on the way.
fn root_of(parents: &mut BTreeMap<u64, u64>, mut label: u64) -> u64 {
    while parents[&label] != label {
        let grandparent = parents[&parents[&label]];
        parents.insert(label, grandparent);
        label = grandparent;
    }
    label
}
