//! The atoms of a model's starting state, with all that a selection can ask about them.

use std::f64::consts::TAU;
use std::sync::Arc;

use glam::DVec3;

use super::group::{AtomGroup, GroupMember};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{bytes, counted};
use crate::base::units::Units;
use crate::device::memory_limits::{FreeMemory, free_memory};
use crate::io::formats::elements;
use crate::md::counts::system_topology;
use crate::md::memory_estimate;
use crate::md::model::{FillPlacement, MdModel};
use crate::md::setup::{PlacedAtoms, place_atoms_on};
use crate::md::topology::{AtomLabels, SystemTopology};
use crate::ranks::Ranks;
use crate::space::Domain;

/// The columns are indexed by atom id, unless they have only one rank's part of the atoms.
pub(crate) struct StartingAtoms {
    pub ranks: Ranks,
    /// Empty on a single rank.
    ids: Vec<u32>,
    /// The number of atoms on all ranks.
    pub total: usize,
    /// Molecules are whole.
    pub positions: Vec<DVec3>,
    pub species: Vec<u16>,
    pub species_names: Vec<String>,
    pub is_frozen: Vec<bool>,
    /// Molecules are numbered from 0, in order of their first atoms.
    pub molecule_of: Vec<u32>,
    pub labels: Arc<AtomLabels>,
    pub topology: SystemTopology,
    pub domain: Domain,
    pub units: Units,
}

impl StartingAtoms {
    /// Places the model's atoms, as a run will.
    pub(crate) fn new(model: &MdModel) -> Result<Self, Vec<Diagnostic>> {
        Self::on_ranks(model, &Ranks::default())
    }

    /// The same for this rank's part of them. On several ranks, each atom must be a molecule of its own.
    pub(crate) fn on_ranks(model: &MdModel, ranks: &Ranks) -> Result<Self, Vec<Diagnostic>> {
        place_atoms_on(model, ranks).map(|placed| Self::from_placed(model, placed))
    }

    /// None of the model's atoms.
    pub(crate) fn empty(model: &MdModel) -> Self {
        Self::from_placed(model, PlacedAtoms::default())
    }

    /// Why the atoms do not fit in the memory of the `ranks`, if they do not.
    pub(crate) fn memory_shortage(model: &MdModel, ranks: &Ranks) -> Option<Diagnostic> {
        /// The columns with their labels, and what placing the atoms takes.
        const BYTES_PER_ATOM: f64 = 160.0;
        let estimate = memory_estimate(model, model.skin(None)).ok()?;
        let needed = BYTES_PER_ATOM * estimate.particles * ranks.node().count as f64 / ranks.count() as f64;
        let FreeMemory { bytes: free, limit } = free_memory();
        let within = limit.map_or(String::new(), |limit| format!(" within {limit}"));
        let shortage = (needed > free).then(|| {
            let atoms = counted(estimate.particles.round() as u64, "atom");
            estimate.largest_key.diagnostic(
                format!("selecting or naming atoms among about {atoms} needs {} of memory, and {} is free{within}", bytes(needed), bytes(free)),
                "use fewer atoms, or more nodes; `meniscus check --gpu-memory 80` says how many GPUs of 80 GB would hold them",
            )
        });
        ranks.first(shortage).map(|(shortage, _)| shortage)
    }

    fn from_placed(model: &MdModel, placed: PlacedAtoms) -> Self {
        let count = placed.positions.len();
        let topology = system_topology(model, &placed.fill_starts, count);
        let mut molecule_of = vec![0; count];
        let mut molecules = 0;
        topology.for_each_molecule(count, |ids| {
            ids.iter().for_each(|&id| molecule_of[id] = molecules);
            molecules += 1;
        });
        let mut atoms = Self {
            total: placed.ranks.sum(count),
            ranks: placed.ranks,
            ids: placed.ids,
            species: placed.kinds.iter().map(|kind| kind.species() as u16).collect(),
            species_names: model.species.iter().map(|species| species.name.clone()).collect(),
            is_frozen: placed.kinds.iter().map(|kind| kind.is_frozen()).collect(),
            positions: placed.positions,
            molecule_of,
            labels: Arc::default(),
            topology,
            domain: model.domain.clone(),
            units: model.units,
        };
        atoms.labels = atoms.make_labels(model, &placed.fill_starts).into();
        atoms
    }

    pub(crate) fn len(&self) -> usize {
        self.positions.len()
    }

    pub(crate) fn id(&self, index: usize) -> usize {
        self.ids.get(index).map_or(index, |&id| id as usize)
    }

    /// The indices of those of these atoms that this rank has.
    pub(crate) fn indices<'a>(&'a self, ids: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        ids.iter().filter_map(|id| {
            if self.ranks.is_single() { Some(*id as usize) } else { self.ids.binary_search(id).ok() }
        })
    }

    /// The ids of the atoms at these indices and of those that the other ranks pass, in ascending order.
    pub(crate) fn collect_ids(&self, indices: impl Iterator<Item = usize>) -> Vec<u32> {
        let mut ids = self.ranks.concat(indices.map(|index| self.id(index) as u32).collect());
        ids.sort();
        ids
    }

    /// The index of an atom's residue among those on all ranks.
    pub(crate) fn residue_index(&self, index: usize) -> usize {
        let AtomLabels { residue_of, part, .. } = &*self.labels;
        match self.ids.get(index).and_then(|&id| (id as usize).checked_sub(part.total_atoms)) {
            Some(after_file) => part.total_residues + after_file,
            None => part.first_residue + residue_of[index] as usize,
        }
    }

    /// Takes a flag for each of this rank's residues, and sets those that another rank has set for the same residue.
    pub(crate) fn join_divided_residues(&self, is_selected: &mut [bool]) {
        let AtomLabels { residue_of, part, .. } = &*self.labels;
        let from_file = self.ids.partition_point(|&id| (id as usize) < part.total_atoms);
        let ends = from_file.checked_sub(1).into_iter().flat_map(|last| [0, residue_of[last] as usize]);
        let own = ends.clone().filter(|&end| is_selected[end]).map(|end| part.first_residue + end);
        let all = self.ranks.concat(own.collect());
        ends.for_each(|end| is_selected[end] |= all.contains(&(part.first_residue + end)));
    }

    pub(crate) fn wrapped_position(&self, id: usize) -> DVec3 {
        let center = self.domain.center();
        center + self.domain.minimum_image(self.positions[id] - center)
    }

    pub(crate) fn mass(&self, id: usize) -> f64 {
        self.topology.mass(id, self.species[id].into())
    }

    /// Atoms without names in a file are named after their species, and each of their molecules is a residue.
    fn make_labels(&self, model: &MdModel, fill_starts: &[usize]) -> AtomLabels {
        let symbols: Vec<_> =
            model.species.iter().map(|own| elements::of_species(&own.name, own.mass, model.units)).collect();
        let mut labels = AtomLabels::default();
        labels.part = model.imported_labels().map(|own| own.part).unwrap_or_default();
        let ends = fill_starts.iter().copied().skip(1).chain([self.len()]);
        for (fill, (&first, end)) in model.fills.iter().zip(fill_starts.iter().zip(ends)) {
            if let FillPlacement::ListedAtoms(listed) = &fill.placement
                && let Some(own) = &listed.labels
            {
                labels.extend_from(own, 0..own.len());
                continue;
            }
            let mut next = first;
            for molecule in self.molecule_of[first..end].chunk_by(|a, b| a == b) {
                let species = &self.species[next..next + molecule.len()];
                let number = match self.ids.get(next) {
                    Some(&id) => labels.part.residue_number_after(id as usize),
                    None => labels.residues.last().map_or(1, |last| last.number.saturating_add(1)),
                };
                next += molecule.len();
                let count =
                    |symbol| species.iter().filter(|&&own| symbols[usize::from(own)] == symbol).count();
                let name = match (species, &fill.molecule) {
                    (&[only], _) => &self.species_names[usize::from(only)],
                    _ if [count("O"), count("H"), count("")] == [1, 2, species.len().saturating_sub(3)] => {
                        "HOH"
                    }
                    (_, Some(own)) => &own.name,
                    _ => "MOL",
                };
                labels.start_residue(name, number, ' ');
                species.iter().for_each(|&own| {
                    labels.push(&self.species_names[usize::from(own)], symbols[usize::from(own)])
                });
            }
        }
        labels
    }

    /// The mean position of these atoms within each molecule, by the molecule's number. Others are NaN.
    pub(crate) fn molecule_centers(&self, ids: &[u32]) -> Vec<DVec3> {
        let mut sums =
            vec![(DVec3::ZERO, 0.0); self.molecule_of.iter().max().map_or(0, |&last| last as usize + 1)];
        for &id in ids {
            let (sum, count) = &mut sums[self.molecule_of[id as usize] as usize];
            *sum += self.positions[id as usize];
            *count += 1.0;
        }
        sums.into_iter().map(|(sum, count)| sum / count).collect()
    }

    /// These atoms as one body. Each molecule takes its image nearest to the group's circular mean.
    pub(crate) fn group(&self, ids: &[u32]) -> AtomGroup {
        let domain = &self.domain;
        let centers = self.molecule_centers(ids);
        let fraction = |id: u32| domain.fractional(centers[self.molecule_of[id as usize] as usize]);
        let turns =
            |part: fn(f64) -> f64| ids.iter().map(|&id| (fraction(id) * TAU).map(part)).sum::<DVec3>();
        let (sines, cosines) = (turns(f64::sin), turns(f64::cos));
        let mean = DVec3::from([0, 1, 2].map(|axis| sines[axis].atan2(cosines[axis]) / TAU));
        let periodic = DVec3::from([0, 1, 2].map(|axis| f64::from(domain.is_periodic(axis))));
        let member = |&id: &u32| GroupMember {
            id,
            mass: self.mass(id as usize),
            image: ((mean - fraction(id)).round() * periodic).as_ivec3(),
        };
        AtomGroup { members: ids.iter().map(member).collect() }
    }

    /// The starting positions of a group's members.
    pub(crate) fn positions_of(&self, group: &AtomGroup) -> Vec<DVec3> {
        group
            .members
            .iter()
            .map(|member| self.positions[member.id as usize] + self.domain.cell * member.image.as_dvec3())
            .collect()
    }
}
