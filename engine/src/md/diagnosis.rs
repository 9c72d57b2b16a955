//! Explains why a run stopped: at which step, at which atom, and the probable cause.

use glam::DVec3;
use meniscus_kernels::layout::Fault;

use super::measure;
use super::solver::MdSolver;
use super::topology::BondedStyle;
use crate::api::error::Error;
use crate::api::frame::Frame;
use crate::api::solver::{Halt, Solver};
use crate::base::text::{grouped, quoted};
use crate::base::units::QuantityKind;
use crate::space::{Occupancy, SIDES};

impl MdSolver {
    pub(super) fn diagnose(&mut self, halt: Halt) -> Error {
        let kind = halt.kind();
        let (verb, (cause, help)) = match halt {
            Halt::Explained { cause, help } => ("stopped", (cause, help.into())),
            Halt::Device(message) => ("stopped", (message, "if it happens again, try --backend cpu".into())),
            Halt::Fault(Fault::HaloOverflow) => {
                let cause = format!(
                    "more than {} particles have gathered within a cutoff",
                    grouped(Occupancy::MAX_PER_CELL.into())
                );
                ("collapsed", (cause, "give the potential a repulsive core".into()))
            }
            Halt::Fault(Fault::Escaped { id }) => {
                let cause = format!("particle {} has flown off farther than can be followed", id + 1);
                ("stopped", (cause, "close the box with walls or periodic sides".into()))
            }
            Halt::Fault(Fault::Unstable { id }) => match measure::frame(self) {
                Ok(frame) => ("blew up", self.cause(&frame, id as usize)),
                Err(halt) => return self.diagnose(halt),
            },
        };
        let stage = &self.model.stages[self.stage()].label;
        Error::new(kind, format!("the run {verb} at step {} ({stage}): {cause}\nhelp: {help}", self.step()))
    }

    fn cause(&self, frame: &Frame, id: usize) -> (String, String) {
        let (model, units) = (&self.model, self.model.units);
        let (species, point) = (|id: usize| frame.species[id] as usize, DVec3::from(frame.positions[id]));
        let (name, dt) =
            (|id| self.counts.describe_atom(model, id, species(id)), model.stages[self.stage()].dt());
        let shorten = match dt {
            0.0 => "start from a state with less overlap".into(),
            _ => format!(
                "the time step, {}, is probably too long: try {}",
                units.format_value(dt, QuantityKind::TIME_STEP),
                units.format_value((dt / 2.0).min(model.default_dt()), QuantityKind::TIME_STEP)
            ),
        };
        let touches =
            |&(side, distance): &(usize, f64)| distance < 0.6 * model.species[species(id)].walls[side].sigma;
        if let Some((side, distance)) = model.domain.wall_distances(point).find(touches) {
            let how = if distance > 0.0 { "run into" } else { "gone through" };
            return (format!("{} has {how} the wall at {}", name(id), SIDES[side]), shorten);
        }
        let distance =
            |other: usize| model.domain.minimum_image(DVec3::from(frame.positions[other]) - point).length();
        let copy = self.counts.assembly.template_of(id);
        if let Some((template, first, atom)) = copy {
            for (ends, kind) in
                template.topology.typed_terms().filter(|joint| joint.0.len() == 2 && joint.0.contains(&atom))
            {
                let other = first + (ends[0] + ends[1] - atom) as usize;
                let limit = match kind.style {
                    BondedStyle::FeneBond { max_length, .. } => max_length,
                    BondedStyle::HarmonicBond { length, .. } => 3.0 * length.max(model.scales().length / 3.0),
                    _ => continue,
                };
                if distance(other) > 0.999 * limit {
                    let cause = format!(
                        "the bond {} between {} and {} is stretched to {}",
                        quoted(&kind.name),
                        name(id),
                        name(other),
                        units.format_length(distance(other))
                    );
                    return (cause, format!("minimise first if it starts so; otherwise {shorten}"));
                }
            }
        }
        let pair = |other: usize| model.pairs.get(species(id), species(other));
        let is_near = |other: usize, within: f64| {
            other != id && distance(other) < within && !self.counts.is_excluded(model, id, other)
        };
        let charge = |id: usize| self.counts.assembly.charge(id, species(id));
        let attracts =
            |&other: &usize| charge(id) * charge(other) < 0.0 && is_near(other, 0.25 * model.scales().length);
        if let Some(other) =
            (0..frame.positions.len()).find(attracts).filter(|_| model.electrostatics.is_some())
        {
            let cause = format!(
                "{} has fallen to {} from the opposite charge of {}",
                name(id),
                units.format_length(distance(other)),
                name(other)
            );
            return (cause, format!("give the two a repulsive core; otherwise {shorten}"));
        }
        let others = (0..frame.positions.len()).filter(|&other| is_near(other, pair(other).cutoff));
        if let Some(other) = others.min_by(|&a, &b| distance(a).total_cmp(&distance(b))) {
            let (pair, distance) = (pair(other), distance(other));
            let close =
                format!("{} is only {} from {}", name(id), units.format_length(distance), name(other));
            if distance < pair.inner {
                let help = format!(
                    "give the potential a core that repels below {}, or shorten the time step",
                    units.format_length(pair.inner)
                );
                return (format!("{close}, where their potential is undefined or has turned over"), help);
            }
            if distance < pair.contact {
                return (close, shorten);
            }
            if pair.at(distance).0 < -20.0 * pair.at(0.25 * pair.cutoff).0.abs() {
                return (
                    format!("{close}, and falling onto it"),
                    "give the potential a repulsive core".into(),
                );
            }
        }
        if copy.is_some_and(|(template, _, atom)| template.cluster_of(atom).is_some()) {
            return (
                format!("the rigid group of {} would turn too far in one step to keep its shape", name(id)),
                shorten,
            );
        }
        let force = units.format_value(DVec3::from(frame.forces[id]).length(), QuantityKind::FORCE);
        let speed = units.format_value(DVec3::from(frame.velocities[id]).length(), QuantityKind::VELOCITY);
        let cause = format!(
            "{}, at a speed of {speed} and under a force of {force}, would move more than half the cutoff in one step",
            name(id)
        );
        (cause, format!("check its starting velocity and gravity; otherwise {shorten}"))
    }
}
