//! Explains why a run stopped: at which step, at which atom, and the probable cause.

use glam::DVec3;
use meniscus_kernels::layout::{Fault, MAX_BONDS};

use super::forces::many_body::potential::ManyBodyForm;
use super::forces::pair::potential::PairPotential;
use super::snapshot;
use super::system::MdSystem;
use super::topology::BondedStyle;
use crate::api::error::Error;
use crate::api::frame::Frame;
use crate::api::solver::Halt;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{grouped, quoted, significant};
use crate::base::units::QuantityKind;
use crate::space::{Occupancy, SIDES};

const ADD_A_CORE: &str = "give the potential a repulsive core";

pub(super) fn diagnose(system: &mut MdSystem, halt: Halt) -> Error {
    let kind = halt.kind();
    let (verb, cause) = match halt {
        Halt::Explained { cause, help } => ("stopped", Diagnostic::new(cause, help)),
        Halt::Device(message) => {
            ("stopped", Diagnostic::new(message, "if it happens again, try --backend cpu"))
        }
        Halt::Fault(Fault::HaloOverflow) => {
            let limit = grouped(Occupancy::MAX_PER_CELL.into());
            let cause = format!("more than {limit} particles have gathered within a cutoff");
            ("collapsed", Diagnostic::new(cause, ADD_A_CORE))
        }
        Halt::Fault(Fault::Escaped { id }) => {
            let cause = format!("particle {} has flown off farther than can be followed", id + 1);
            ("stopped", Diagnostic::new(cause, "close the box with walls or periodic sides"))
        }
        Halt::Fault(Fault::Unstable { id }) => match system.download_despite_faults() {
            Ok(atoms) => {
                let frame = snapshot::frame_of(system, atoms);
                let frame = if system.ranks.is_single() { frame } else { surroundings(system, &frame, id) };
                (
                    "blew up",
                    BlowUp { system, frame: &frame, id: frame.ids.partition_point(|&other| other < id) }
                        .cause(),
                )
            }
            Err(halt) => return diagnose(system, halt),
        },
    };
    Error::new(kind, format!("the run {verb} at step {} ({}): {cause}", system.step(), system.stage().label))
}

/// The atoms within a cutoff of one, gathered from the frames of all ranks.
fn surroundings(system: &MdSystem, frame: &Frame, id: u32) -> Frame {
    fn gathered<T: bytemuck::Pod>(system: &MdSystem, column: &[T], chosen: &[usize]) -> Vec<T> {
        system.ranks.concat(chosen.iter().map(|&index| column[index]).collect())
    }
    let center = DVec3::from(
        gathered(system, &frame.positions, &Vec::from_iter(frame.ids.binary_search(&id).ok()))[0],
    );
    let is_near = |&index: &usize| {
        system.model.domain.minimum_image(DVec3::from(frame.positions[index]) - center).length()
            <= system.model.cutoff
    };
    let near: Vec<_> = (0..frame.ids.len()).filter(is_near).collect();
    Frame {
        ids: gathered(system, &frame.ids, &near),
        species: gathered(system, &frame.species, &near),
        positions: gathered(system, &frame.positions, &near),
        velocities: gathered(system, &frame.velocities, &near),
        forces: gathered(system, &frame.forces, &near),
        ..Frame::empty()
    }
}

/// The last good state of a run that blew up.
struct BlowUp<'a> {
    system: &'a MdSystem,
    frame: &'a Frame,
    /// The atom that could not take its step, by its place in the frame. With molecules, that is its id.
    id: usize,
}

impl BlowUp<'_> {
    /// The first of the usual causes that fits.
    fn cause(&self) -> Diagnostic {
        self.beyond_many_body_potential()
            .or_else(|| self.wall_collision())
            .or_else(|| self.overstretched_bond())
            .or_else(|| self.charge_collapse())
            .or_else(|| self.overlap())
            .or_else(|| self.constraint_failure())
            .unwrap_or_else(|| self.excessive_speed())
    }

    /// An embedded-atom density beyond its table, or more neighbors than a three-body pass has room for.
    fn beyond_many_body_potential(&self) -> Option<Diagnostic> {
        let potential = self.system.model.many_body.iter().find(|own| own.covers(self.species(self.id)))?;
        let element = |id: usize| potential.element_of[self.species(id)];
        let near = (0..self.frame.positions.len())
            .filter(|&other| other != self.id && self.distance(other) < potential.cutoff);
        let near: Vec<_> = near.filter_map(|other| Some((other, element(other)?))).collect();
        let (nearest, _) = *near.iter().min_by(|a, b| self.distance(a.0).total_cmp(&self.distance(b.0)))?;
        let fault = match &potential.form {
            ManyBodyForm::EmbeddedAtom(eam) => {
                let own = element(self.id)?;
                let density: f64 =
                    near.iter().map(|&(other, source)| eam.density(source, own, self.distance(other))).sum();
                let [found, end] = [density, eam.largest_density()].map(|value| significant(value, 4));
                (density > 0.999 * eam.largest_density()).then(|| {
                    format!(
                        "a density of {found}, beyond the end of the table in {} at {end}",
                        potential.source
                    )
                })?
            }
            ManyBodyForm::Triplets { .. } => (near.len() > MAX_BONDS).then(|| {
                format!("more than {MAX_BONDS} neighbors within the cutoff of {}", potential.source)
            })?,
        };
        let cause = format!(
            "{} has {fault}; its nearest neighbor is {} away",
            self.name(self.id),
            self.format_distance(nearest)
        );
        let help = "the potential does not cover such compression: check the lattice constant and the pressure, minimize first, or shorten the time step";
        Some(Diagnostic::new(cause, help))
    }

    fn wall_collision(&self) -> Option<Diagnostic> {
        let model = &self.system.model;
        let walls = &model.species[self.species(self.id)].walls;
        let mut distances = model.domain.wall_distances(self.frame.positions[self.id].into());
        let (side, distance) = distances.find(|&(side, distance)| distance < 0.6 * walls[side].sigma)?;
        let verb = if distance > 0.0 { "run into" } else { "gone through" };
        let cause = format!("{} has {verb} the wall at {}", self.name(self.id), SIDES[side]);
        Some(Diagnostic::new(cause, self.time_step_advice()))
    }

    fn overstretched_bond(&self) -> Option<Diagnostic> {
        let (template, first, atom) = self.system.counts.topology.template_of(self.id)?;
        let terms = template.topology.typed_terms();
        terms.filter(|(atoms, _)| atoms.len() == 2 && atoms.contains(&atom)).find_map(|(ends, bond)| {
            let other = first + (ends[0] + ends[1] - atom) as usize;
            let limit = match bond.style {
                BondedStyle::FeneBond { max_length, .. } => max_length,
                BondedStyle::HarmonicBond { length, .. } => {
                    3.0 * length.max(self.system.model.scales().length / 3.0)
                }
                _ => return None,
            };
            (self.distance(other) > 0.999 * limit).then(|| {
                let cause = format!(
                    "the bond {} between {} and {} is stretched to {}",
                    quoted(&bond.name),
                    self.name(self.id),
                    self.name(other),
                    self.format_distance(other)
                );
                let advice = self.time_step_advice();
                Diagnostic::new(
                    cause,
                    format!("minimize first if the bond starts that long; otherwise {advice}"),
                )
            })
        })
    }

    fn charge_collapse(&self) -> Option<Diagnostic> {
        self.system.model.electrostatics?;
        let charge = |id: usize| self.system.counts.topology.charge(id, self.species(id));
        let too_close = 0.25 * self.system.model.scales().length;
        let other = (0..self.frame.positions.len()).find(|&other| {
            charge(self.id) * charge(other) < 0.0 && self.interacts_within(other, too_close)
        })?;
        let cause = format!(
            "{} has fallen to {} from the opposite charge of {}",
            self.name(self.id),
            self.format_distance(other),
            self.name(other)
        );
        Some(Diagnostic::new(
            cause,
            format!("give the two a repulsive core; otherwise {}", self.time_step_advice()),
        ))
    }

    fn overlap(&self) -> Option<Diagnostic> {
        let nearest = (0..self.frame.positions.len())
            .filter(|&other| self.interacts_within(other, self.pair(other).cutoff))
            .min_by(|&a, &b| self.distance(a).total_cmp(&self.distance(b)))?;
        let pair = self.pair(nearest);
        let distance = self.distance(nearest);
        let cause = format!(
            "{} is only {} from {}",
            self.name(self.id),
            self.format_distance(nearest),
            self.name(nearest)
        );
        if distance < pair.inner {
            let help = format!(
                "give the potential a core that repels below {}, or shorten the time step",
                self.system.model.units.format_length(pair.inner)
            );
            Some(Diagnostic::new(
                format!("{cause}, where their potential is undefined or has turned over"),
                help,
            ))
        } else if distance < pair.contact {
            Some(Diagnostic::new(cause, self.time_step_advice()))
        } else if pair.at(distance).0 < -20.0 * pair.at(0.25 * pair.cutoff).0.abs() {
            Some(Diagnostic::new(format!("{cause}, and falling onto it"), ADD_A_CORE))
        } else {
            None
        }
    }

    fn constraint_failure(&self) -> Option<Diagnostic> {
        let (template, _, atom) = self.system.counts.topology.template_of(self.id)?;
        template.cluster_of(atom)?;
        let cause = format!(
            "the constraints of {} cannot be satisfied, because its cluster would turn too far in one step",
            self.name(self.id)
        );
        Some(Diagnostic::new(cause, self.time_step_advice()))
    }

    fn excessive_speed(&self) -> Diagnostic {
        let magnitude =
            |vector: [f64; 3], kind| self.system.model.units.format_value(DVec3::from(vector).length(), kind);
        let cause = format!(
            "{}, at a speed of {} and under a force of {}, would move more than half the cutoff in one step",
            self.name(self.id),
            magnitude(self.frame.velocities[self.id], QuantityKind::VELOCITY),
            magnitude(self.frame.forces[self.id], QuantityKind::FORCE)
        );
        let advice = self.time_step_advice();
        Diagnostic::new(cause, format!("check its starting velocity and gravity; otherwise {advice}"))
    }

    fn time_step_advice(&self) -> String {
        let model = &self.system.model;
        match self.system.stage().dt() {
            0.0 => "start from a state with less overlap".into(),
            dt => format!(
                "the time step, {}, is probably too long: try {}",
                model.units.format_value(dt, QuantityKind::TIME_STEP),
                model.units.format_value((dt / 2.0).min(model.default_dt()), QuantityKind::TIME_STEP)
            ),
        }
    }

    fn species(&self, id: usize) -> usize {
        self.frame.species[id] as usize
    }

    fn name(&self, id: usize) -> String {
        self.system.counts.describe_atom(&self.system.model, self.frame.ids[id] as usize, self.species(id))
    }

    fn pair(&self, other: usize) -> &PairPotential {
        self.system.model.pairs.get(self.species(self.id), self.species(other))
    }

    fn distance(&self, other: usize) -> f64 {
        let [own, other] = [self.id, other].map(|id| DVec3::from(self.frame.positions[id]));
        self.system.model.domain.minimum_image(other - own).length()
    }

    fn format_distance(&self, other: usize) -> String {
        self.system.model.units.format_length(self.distance(other))
    }

    /// Whether `other` is closer than `distance` and not excluded from the pair potential.
    fn interacts_within(&self, other: usize, distance: f64) -> bool {
        other != self.id
            && self.distance(other) < distance
            && !self.system.counts.is_excluded(&self.system.model, self.id, other)
    }
}
