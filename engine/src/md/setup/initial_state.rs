//! Builds and checks the state at step 0, in the layout that the back ends take.

use std::sync::Arc;

use meniscus_kernels::layout::{MAX_PME_EDGE, ParticleColumns, Position, Velocity};
use rayon::prelude::*;

use super::mechanics_check::check_mechanics;
use super::placement::place_atoms_on;
use super::{apply_initial_constraints, check_overlaps, initial_velocities, place_atoms};
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{grouped, significant};
use crate::md::analysis::transport::check_transport;
use crate::md::counts::{AtomCounts, system_topology};
use crate::md::integrate::flow;
use crate::md::integrate::frozen::FrozenSolids;
use crate::md::model::MdModel;
use crate::md::slab;
use crate::md::system::GriddedAtoms;
use crate::md::topology::SystemTopology;
use crate::ranks::Ranks;
use crate::space::{GridMapping, Occupancy};

/// A net charge below this fraction of the largest atomic charge counts as zero. Rounding in a structure file
/// leaves about this much.
const NEGLIGIBLE_CHARGE: f64 = 1e-3;

pub struct MdInitialState {
    pub counts: AtomCounts,
    pub atoms: GriddedAtoms,
    pub skin: f64,
    /// The frozen solids that must keep their shape when the box changes. Empty without a barostat.
    pub solids: FrozenSolids,
    /// Warnings for the user.
    pub notes: Vec<String>,
}

impl MdInitialState {
    /// The electrostatics method in words, or `None` if the system has no charges.
    pub(crate) fn describe_electrostatics(&self, model: &MdModel) -> Option<String> {
        Some(model.electrostatics?.describe(&model.domain, &self.atoms.mapping, model.units))
    }

    pub(crate) fn new(model: &MdModel, skin: f64, ranks: &Ranks) -> Result<Self, Vec<Diagnostic>> {
        check_transport(model, 0).map_err(|diagnostic| vec![diagnostic])?;
        let mut placed = place_atoms_on(model, ranks)?;
        let counts = AtomCounts::new(model, &placed.ranks, &placed.kinds, placed.first_ids());
        apply_initial_constraints(model, &mut placed, &counts)
            .and_then(|()| check_overlaps(model, &placed, &counts))
            .map_err(|diagnostic| vec![diagnostic])?;
        let frozen = (0..placed.positions.len()).filter(|&id| model.changes_box() && placed.is_frozen(id));
        let solids = FrozenSolids::gather(
            model,
            &model.domain,
            &placed.ranks,
            frozen.map(|index| (placed.id(index), placed.positions[index])),
        );
        let checks = [
            solids.check(model, 0),
            flow::check(model, counts.has_frozen_and_mobile()),
            check_ions(model, &counts),
            check_mechanics(model, &placed, &counts, ranks.count()),
        ];
        let diagnostics: Vec<_> = checks.into_iter().filter_map(Result::err).collect();
        if !diagnostics.is_empty() {
            return Err(diagnostics);
        }
        let velocities = initial_velocities(model, &placed, &counts);

        let list_radius = model.cutoff + skin;
        let (sample, particles) = ranks.grid_sample(&placed.positions, |index| placed.id(index) as u32);
        let mut mapping = GridMapping::new(&model.domain, &sample, particles, model.cutoff, list_radius);
        let is_charged = |&id: &usize| counts.topology.charge(id, placed.kinds[id].species()) != 0.0;
        let charges = (0..placed.positions.len()).filter(is_charged).map(|id| placed.positions[id]);
        mapping.slab_thickness = slab::initial_thickness(model, charges);
        mapping.pme_grid_size = model.pme_grid_size(mapping.slab_thickness);
        if mapping.pme_grid_size.iter().any(|&points| points > MAX_PME_EDGE) {
            return Err(vec![Key::new("pair.coulomb").diagnostic(
                format!("the charges are spread so far that the PME grid would have over {MAX_PME_EDGE} points along an edge"),
                "lengthen `cutoff`, raise `tolerance`, or check the positions",
            )]);
        }
        let (positions, images): (Vec<_>, _) = (&placed.positions, &placed.kinds)
            .into_par_iter()
            .map(|(&point, &kind)| {
                let (fixed, image) = mapping.to_grid(point);
                (Position { fixed, kind: kind.0 }, image)
            })
            .unzip();
        (placed.positions, placed.kinds) = Default::default();
        let stored = |(index, value)| Velocity { value, id: placed.id(index) as u32 };
        let columns = ParticleColumns {
            positions,
            velocities: velocities.into_par_iter().enumerate().map(stored).collect(),
            images,
            pressures: None,
        };
        let atoms = GriddedAtoms::new(ranks, &model.domain, mapping, list_radius, columns);
        let GriddedAtoms { mapping, occupancy, .. } = &atoms;
        if occupancy.max_per_cell > Occupancy::MAX_PER_CELL {
            let message = format!(
                "{} particles share one cell of the neighbor search, which is one to two cutoffs wide",
                grouped(occupancy.max_per_cell.into())
            );
            let help = format!(
                "the limit is {}: shorten the cutoff, or check the units of the lengths",
                grouped(Occupancy::MAX_PER_CELL.into())
            );
            return Err(vec![Key::new("pair").diagnostic(message, help)]);
        }
        let is_periodic = (0..3).all(|axis| model.domain.is_periodic(axis));
        if is_periodic
            && mapping.pme_grid_size != [0; 3]
            && counts.net_charge.abs() > NEGLIGIBLE_CHARGE * counts.largest_charge
        {
            placed.notes.push(format!(
                "the system has a net charge of {}, so a uniform background of the opposite charge fills the box; add counter-ions to avoid that",
                significant(counts.net_charge, 4)
            ));
        }
        Ok(Self { counts, atoms, skin, solids, notes: placed.notes })
    }
}

/// The molecules that a model starts with and each atom's species by id, or `None` if it has no molecules.
/// This places all atoms, since only that tells how many each fill has.
pub(crate) fn initial_topology(model: &MdModel) -> Option<(Arc<SystemTopology>, Vec<u32>)> {
    let placed = model.templates().next().and_then(|_| place_atoms(model).ok())?;
    Some((
        Arc::new(system_topology(model, &placed.fill_starts, placed.kinds.len())),
        placed.kinds.iter().map(|kind| kind.species() as u32).collect(),
    ))
}

/// Refuses ions or charged molecules if the scene names no method and PME is not available. A cutoff method
/// is a fair default for neutral molecules, but misses most of the energy of ions.
fn check_ions(model: &MdModel, counts: &AtomCounts) -> Result<(), Diagnostic> {
    if model.electrostatics.is_none_or(|coulomb| coulomb.is_explicit || coulomb.pme_resolution().is_some()) {
        return Ok(());
    }
    let topology = &counts.topology;
    let is_charged = |charge: f64| charge.abs() > NEGLIGIBLE_CHARGE * counts.largest_charge;
    let has_charged_molecule = topology.blocks.iter().any(|block| {
        let charges = &block.template.topology.charges;
        block
            .template
            .graph
            .molecules()
            .any(|atoms| is_charged(atoms.iter().map(|atom| charges[atom[0] as usize]).sum()))
    });
    let mut single_atoms = model.fills.iter().filter(|fill| fill.template.is_none());
    let has_charged_atom =
        single_atoms.any(|fill| fill.species().any(|own| is_charged(model.species[own].charge)));
    if !has_charged_molecule && !has_charged_atom {
        return Ok(());
    }
    Err(Key::new("pair.coulomb").diagnostic(
        "the scene has ions, and in a box with fewer than two periodic axes no method sees them beyond the cutoff",
        "make the box periodic for PME; or name a `method`: \"reaction_field\" with `dielectric = 1` is plain Coulomb up to `cutoff`",
    ))
}
