//! What follows from counting the particles: degrees of freedom, tail corrections, and their names.

use meniscus_kernels::layout::Bath;

use super::model::{Model, Placement};

pub(crate) struct Census {
    pub particles: u64,
    mobile: u64,
    mobile_mass: f64,
    /// A bit for each axis along which nothing outside takes up momentum unevenly.
    free_axes: u32,
    dimensions: u64,
    pub mass: f64,
    /// In the box that the scene has. Both go as the inverse of the volume.
    pub tail_energy: f64,
    pub tail_virial: f64,
    /// The id of each fill's first particle.
    pub firsts: Vec<usize>,
    /// By species: how many can move, and how many are frozen.
    pub counts: Vec<[u64; 2]>,
}

impl Census {
    /// `kinds` are as in `Position`.
    pub(crate) fn new(model: &Model, kinds: &[u32], firsts: Vec<usize>) -> Self {
        let (domain, mut counts) = (&model.domain, vec![[0u64; 2]; model.species.len()]);
        kinds.iter().for_each(|&kind| counts[kind as usize / 2][kind as usize % 2] += 1);
        let mobile = counts.iter().map(|count| count[0]).sum();
        let is_free = |&axis: &usize| !domain.is_wall(2 * axis) && !domain.is_wall(2 * axis + 1);
        let unhindered = mobile > 0 && mobile == kinds.len() as u64;
        let (mut tail_energy, mut tail_virial) = (0.0, 0.0);
        for (a, b) in (0..counts.len()).flat_map(|a| (0..counts.len()).map(move |b| (a, b))) {
            let weight = (counts[a][0] + counts[a][1]) as f64 * (counts[b][0] + counts[b][1]) as f64
                / (2.0 * domain.volume());
            let (energy, virial) = model.pairs.get(a, b).tail_integrals(domain.dimensions);
            tail_energy += weight * energy;
            tail_virial += weight * virial;
        }
        Self {
            particles: kinds.len() as u64,
            mobile,
            mobile_mass: counts
                .iter()
                .zip(&model.species)
                .map(|(count, species)| count[0] as f64 * species.mass)
                .sum(),
            free_axes: (0..domain.dimensions).filter(is_free).map(|axis| u32::from(unhindered) << axis).sum(),
            dimensions: domain.dimensions as u64,
            mass: counts
                .iter()
                .zip(&model.species)
                .map(|(count, species)| (count[0] + count[1]) as f64 * species.mass)
                .sum(),
            tail_energy,
            tail_virial,
            firsts,
            counts,
        }
    }

    /// A bath of the given kind, as yet without a coupling time.
    pub(crate) fn bath(&self, kind: u32) -> Bath {
        // Langevin's kicks do not conserve momentum, so they make the centre of mass thermal too.
        let free_axes = if kind == Bath::LANGEVIN { 0 } else { self.free_axes };
        let freedom = self.dimensions * self.mobile - u64::from(free_axes.count_ones());
        Bath { freedom: freedom as f64, mass: self.mobile_mass, kind, free_axes, ..Bath::default() }
    }

    /// The share of the degrees of freedom that falls to each particle that can move.
    pub(crate) fn freedom_each(&self, kind: u32) -> f64 {
        self.bath(kind).freedom / self.mobile.max(1) as f64
    }

    pub(crate) fn fill_of(&self, id: usize) -> usize {
        self.firsts.partition_point(|&first| first <= id) - 1
    }

    /// "particle 17 (Ar, from fill.0)". Particles count from 1, as the lines of a frame do.
    pub(crate) fn name(&self, model: &Model, id: usize, species: usize) -> String {
        let (fill, species) = (self.fill_of(id), &model.species[species].name);
        let source = match &model.fills[fill].placement {
            Placement::Listed(listed) if !listed.ids.is_empty() => {
                format!("id {} in its file", listed.ids[id - self.firsts[fill]])
            }
            _ => format!("from {}", model.fills[fill].key),
        };
        format!("particle {} ({species}, {source})", id + 1)
    }
}
