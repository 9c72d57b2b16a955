//! Counts of the atoms, and what follows from them: degrees of freedom, total mass and charge, and tail
//! corrections.

use std::ops::Range;
use std::sync::Arc;

use meniscus_kernels::layout::{AtomKind, Position, SpeciesSet, ThermostatParams, Velocity};

use rayon::prelude::*;

use super::constraints::cluster::constraint_count;
use super::forces::restraint::settings::RestraintKind;
use super::integrate::flow::{driven_axes, flow_axes};
use super::model::{FillPlacement, ListedAtoms, MdModel, MdStage};
use super::topology::{MoleculeBlock, SpeciesDefaults, SystemTopology};
use crate::ranks::Ranks;

pub struct AtomCounts {
    pub particles: u64,
    /// The number of coordinates of the mobile atoms, minus their constraints.
    mobile_coordinates: u64,
    mobile_mass: f64,
    /// A bit for each axis along which momentum is conserved: it has no wall, and no atom is frozen or has
    /// its position restrained.
    free_axes: u32,
    pub mass: f64,
    pub topology: Arc<SystemTopology>,
    pub net_charge: f64,
    /// The net charge of the frozen atoms.
    pub frozen_charge: f64,
    pub has_frozen_charges: bool,
    pub largest_charge: f64,
    /// The tail corrections in the scene's initial box. Both scale as the inverse of the volume.
    pub tail_energy: f64,
    pub tail_virial: f64,
    /// The id of each fill's first atom.
    pub fill_starts: Vec<usize>,
    /// For each species, the numbers of mobile and of frozen atoms.
    pub by_species: Vec<[u64; 2]>,
    /// The volume of the lattice fills, if they are all there is and leave much of the box empty, as a wire does.
    pub material_volume: Option<f64>,
}

/// The molecules of a system of `count` atoms: each fill's template, repeated over the fill's ids.
pub(super) fn system_topology(model: &MdModel, fill_starts: &[usize], count: usize) -> SystemTopology {
    let ends = fill_starts.iter().skip(1).chain([&count]);
    let fills = model.fills.iter().zip(fill_starts.iter().zip(ends)).filter(|(_, (first, end))| first < end);
    SystemTopology {
        blocks: fills
            .filter_map(|(fill, (&first, &end))| {
                Some(MoleculeBlock { ids: first..end, template: fill.template.clone()? })
            })
            .collect(),
        species: model
            .species
            .iter()
            .map(|species| SpeciesDefaults { mass: species.mass, charge: species.charge })
            .collect(),
    }
}

fn material_volume(model: &MdModel, fill_starts: &[usize], count: usize) -> Option<f64> {
    let ends = fill_starts.iter().skip(1).chain([&count]);
    let volumes =
        model.fills.iter().zip(fill_starts).zip(ends).map(|((fill, first), end)| match &fill.placement {
            FillPlacement::Lattice(block) if fill.molecule.is_none() => {
                Some((end - first) as f64 / block.density())
            }
            _ => None,
        });
    volumes.sum::<Option<f64>>().filter(|&volume| volume < 0.9 * model.domain.volume())
}

/// The number of coordinates of the mobile atoms among `ids`, minus their constraints. The range must not
/// split a molecule.
pub(super) fn coordinates(
    model: &MdModel,
    topology: &SystemTopology,
    kinds: &[AtomKind],
    ids: Range<usize>,
) -> u64 {
    let blocks = topology.blocks.iter().filter(|block| ids.contains(&block.ids.start));
    let constraints = blocks.flat_map(|MoleculeBlock { ids, template }| {
        let clusters = ids
            .clone()
            .step_by(template.atom_count())
            .flat_map(|first| template.clusters.iter().map(move |cluster| (first, cluster)));
        clusters
            .filter(|(first, cluster)| !kinds[first + cluster.0 as usize].is_frozen())
            .map(|(_, cluster)| constraint_count(&cluster.1, model.domain.dimensions))
    });
    let is_mobile = |&id: &usize| !kinds[id].is_frozen() && topology.own_mass(id) != Some(0.0);
    (model.domain.dimensions * ids.clone().into_par_iter().filter(is_mobile).count())
        .saturating_sub(constraints.sum()) as u64
}

/// The kinds of the atoms in a back end's columns, as [`AtomCounts::new`] takes them.
pub(super) fn countable_kinds(
    ranks: &Ranks,
    positions: &[Position],
    velocities: &[Velocity],
) -> Vec<AtomKind> {
    let mut kinds = vec![AtomKind::default(); positions.len()];
    for (index, (position, stored)) in positions.iter().zip(velocities).enumerate() {
        kinds[if ranks.is_single() { stored.id as usize } else { index }] = AtomKind(position.kind);
    }
    kinds
}

impl AtomCounts {
    /// `kinds` is by id. On several ranks, where there are no molecules, each gives those of its own atoms in any order.
    pub(crate) fn new(model: &MdModel, ranks: &Ranks, kinds: &[AtomKind], fill_starts: Vec<usize>) -> Self {
        let domain = &model.domain;
        let mut counts = vec![[0u64; 2]; model.species.len()];
        kinds.iter().for_each(|&kind| counts[kind.species()][usize::from(kind.is_frozen())] += 1);
        ranks.sum_each(counts.as_flattened_mut());
        let total = counts.as_flattened().iter().sum::<u64>() as usize;
        let mobile: u64 = counts.iter().map(|count| count[0]).sum();
        let is_free = |&axis: &usize| !domain.is_wall(2 * axis) && !domain.is_wall(2 * axis + 1);
        let is_anchored = model.restraints.iter().any(|own| matches!(own.kind, RestraintKind::Position(_)));
        let are_all_mobile = mobile > 0 && mobile == total as u64 && !is_anchored;
        let (mut tail_energy, mut tail_virial) = (0.0, 0.0);
        for (a, b) in (0..counts.len()).flat_map(|a| (0..counts.len()).map(move |b| (a, b))) {
            let pairs = (counts[a][0] + counts[a][1]) as f64 * (counts[b][0] + counts[b][1]) as f64;
            let skipped =
                if model.frozen_atoms_interact() { 0.0 } else { counts[a][1] as f64 * counts[b][1] as f64 };
            let weight = (pairs - skipped) / (2.0 * domain.volume());
            let (energy, virial) = model.pairs.get(a, b).tail_integrals(domain.dimensions);
            tail_energy += weight * energy;
            tail_virial += weight * virial;
        }
        let topology = system_topology(model, &fill_starts, total);
        let mut net_charge = 0.0;
        let mut frozen_charge = 0.0;
        let mut has_frozen_charges = false;
        for (id, &kind) in kinds.iter().enumerate().take_while(|_| model.electrostatics.is_some()) {
            let charge = topology.charge(id, kind.species());
            net_charge += charge;
            if kind.is_frozen() && charge != 0.0 {
                frozen_charge += charge;
                has_frozen_charges = true;
            }
        }
        // The totals below use each species's mass. These correct them for atoms whose own mass differs.
        let mut extra_mass = 0.0;
        let mut extra_mobile_mass = 0.0;
        for (first, template) in topology.copies() {
            for (kind, mass) in kinds[first..].iter().zip(&template.masses) {
                let extra = mass - model.species[kind.species()].mass;
                extra_mass += extra;
                extra_mobile_mass += if kind.is_frozen() { 0.0 } else { extra };
            }
        }
        Self {
            particles: total as u64,
            mobile_coordinates: ranks.sum(coordinates(model, &topology, kinds, 0..kinds.len())),
            topology: Arc::new(topology),
            net_charge,
            frozen_charge,
            has_frozen_charges,
            largest_charge: model.largest_charge(),
            mobile_mass: counts
                .iter()
                .zip(&model.species)
                .map(|(count, species)| count[0] as f64 * species.mass)
                .sum::<f64>()
                + extra_mobile_mass,
            free_axes: (0..domain.dimensions)
                .filter(is_free)
                .map(|axis| u32::from(are_all_mobile) << axis)
                .sum(),
            mass: counts
                .iter()
                .zip(&model.species)
                .map(|(count, species)| (count[0] + count[1]) as f64 * species.mass)
                .sum::<f64>()
                + extra_mass,
            tail_energy,
            tail_virial,
            material_volume: material_volume(model, &fill_starts, total),
            fill_starts,
            by_species: counts,
        }
    }

    /// The number of molecules, counting each unbonded atom as one.
    pub(crate) fn molecule_count(&self) -> u64 {
        let joined = self
            .topology
            .blocks
            .iter()
            .map(|block| block.ids.len() - block.copy_count() * block.template.graph.molecules().len());
        self.particles - joined.sum::<usize>() as u64
    }

    /// The number of mobile atoms of the species that have a bit in `species`.
    pub(crate) fn mobile_atoms(&self, species: SpeciesSet) -> u64 {
        self.of_species(species).map(|[mobile, _]| mobile).sum()
    }

    /// The number of frozen atoms of the species that have a bit in `species`.
    pub(crate) fn frozen_atoms(&self, species: SpeciesSet) -> u64 {
        self.of_species(species).map(|[_, frozen]| frozen).sum()
    }

    fn of_species(&self, species: SpeciesSet) -> impl Iterator<Item = [u64; 2]> {
        (0..)
            .zip(&self.by_species)
            .filter(move |&(index, _)| species.contains(index))
            .map(|(_, &counts)| counts)
    }

    /// Whether some atoms are frozen and others are mobile.
    pub(crate) fn has_frozen_and_mobile(&self) -> bool {
        [0, 1].into_iter().all(|state| self.by_species.iter().any(|count| count[state] > 0))
    }

    /// The degrees of freedom, mass and axes for a stage's thermostat. The caller sets its coupling time.
    pub(crate) fn thermostat_params(&self, model: &MdModel, stage: &MdStage) -> ThermostatParams {
        let kind = stage.thermostat_kind();
        let conserved_axes = if stage.mechanics.exerts_force() { 0 } else { self.free_axes };
        // Langevin noise does not conserve momentum, so the center of mass counts toward the temperature.
        // Along an axis where the scene drives it, its velocity is a drift and is left out.
        let free_axes =
            conserved_axes & if kind == ThermostatParams::LANGEVIN { driven_axes(model) } else { u32::MAX };
        let flow_axes = flow_axes(model, self.has_frozen_and_mobile());
        let all = self.mobile_coordinates.saturating_sub(free_axes.count_ones().into()) as f64;
        let degrees_of_freedom =
            all - all * f64::from(flow_axes.count_ones()) / model.domain.dimensions as f64;
        ThermostatParams {
            degrees_of_freedom,
            total_mass: self.mobile_mass,
            kind,
            free_axes,
            flow_axes,
            ..ThermostatParams::default()
        }
    }

    /// The thermal kinetic energy at `temperature` (as kT), per coordinate of the mobile atoms.
    pub(crate) fn kinetic_per_coordinate(&self, thermostat: &ThermostatParams, temperature: f64) -> f64 {
        thermostat.degrees_of_freedom / self.mobile_coordinates.max(1) as f64 * temperature / 2.0
    }

    /// Whether an exclusion removes the pair potential between two atoms.
    pub(crate) fn is_excluded(&self, model: &MdModel, id: usize, other: usize) -> bool {
        self.topology.template_of(id).is_some_and(|(template, first, atom)| {
            template
                .special_pairs(atom, &model.pair_scaling)
                .any(|pair| first + pair.other as usize == other && pair.pair_scale == 0.0)
        })
    }

    /// The index of the fill that made an atom.
    pub(crate) fn fill_of(&self, id: usize) -> usize {
        self.fill_starts.partition_point(|&first| first <= id) - 1
    }

    /// Names an atom in a message: "particle 17 (Ar, from fill.0)". Messages count atoms from 1, as
    /// trajectory files do.
    pub(crate) fn describe_atom(&self, model: &MdModel, id: usize, species: usize) -> String {
        let fill = self.fill_of(id);
        let species = &model.species[species].name;
        let source = match &model.fills[fill].placement {
            FillPlacement::ListedAtoms(ListedAtoms { labels: Some(labels), .. })
                if model.has_imported_topology() =>
            {
                let residue = labels.residue(id - self.fill_starts[fill]);
                format!("{} of {} {}", labels.name(id - self.fill_starts[fill]), residue.name, residue.number)
            }
            FillPlacement::ListedAtoms(listed)
                if let Some(in_file) = listed.file_id(id - self.fill_starts[fill]) =>
            {
                format!("id {in_file} in its file")
            }
            _ => format!("from {}", model.fills[fill].key),
        };
        format!("particle {} ({species}, {source})", id + 1)
    }
}
