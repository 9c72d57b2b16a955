//! What is done to a fluid run from outside: commands, pictures, and going back to a saved state.

use std::any::Any;

use glam::DVec3;
use meniscus_kernels::layout::fluid::{Findings, Flow, Object, SIDES};
use meniscus_kernels::layout::paint::Easel;
use meniscus_kernels::layout::{Columns, GONE};

use super::constants::Constants;
use super::inlets::Spout;
use super::model::{Action, Fluid, Tool};
use super::motion::Pose;
use super::scenery::Scenery;
use super::solver::{Clock, FluidSolver, Ledger, stepper};
use super::tools::{Hand, Handle};
use super::{gauges, report};
use crate::command::Command;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::solver::Halt;
use crate::view::{Dials, Order, Props, Sketch, paint, placement};

/// All that changes as a run goes on.
struct Memory {
    columns: Columns,
    gravity: DVec3,
    fluid: Fluid,
    constants: Constants,
    scenery: Scenery,
    flow: Flow,
    objects: Vec<Object>,
    findings: Findings,
    spouts: Vec<Spout>,
    hands: Vec<Option<Hand>>,
    handle: Option<Handle>,
    clock: Clock,
    ledger: Ledger,
    dyes: Vec<f32>,
}

impl FluidSolver {
    pub(super) fn obey(&mut self, command: Command) {
        let (domain, density) = (self.model.domain.clone(), self.model.fluid.density);
        let flat = |vector: [f64; 3]| domain.flatten(vector.into());
        let (action, point, radius) = match command {
            Command::Grab { point, radius } => (Action::Grab, point, radius),
            Command::Push { point, radius } => (Action::Push, point, radius),
            Command::Stir { point, radius } => (Action::Stir, point, radius),
            Command::Pour { point, radius } => (Action::Pour, point, radius),
            Command::Carry { point } => {
                return self.hold(None, Handle::new(&self.model, &self.scenery, flat(point)));
            }
            Command::MoveTo { point } => {
                self.handle.iter_mut().for_each(|handle| handle.target = flat(point));
                return self
                    .hands
                    .last_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|hand| hand.target = flat(point));
            }
            Command::Gravity(gravity) => return self.retune(|solver| solver.model.gravity = flat(gravity)),
            Command::Viscosity(value) => {
                return self.retune(|solver| solver.model.fluid.viscosity = value / density);
            }
            Command::SurfaceTension(value) => {
                return self.retune(|solver| solver.model.fluid.tension = value);
            }
            _ => return self.hold(None, None),
        };
        let radius =
            radius.min(domain.flatten(domain.cell.diagonal()).length()).max(self.model.fluid.spacing);
        let tool = Tool { action, radius, speed: None, dye: 1.0 };
        self.hold(Some(Hand::new(&self.model, &self.constants, tool, flat(point)).gliding()), None);
    }

    fn hold(&mut self, hand: Option<Hand>, handle: Option<Handle>) {
        *self.hands.last_mut().expect("the last is always there") = hand;
        self.flow.speed_cap =
            if handle.is_some() { self.constants.sound_speed as f32 } else { self.flow.speed_cap };
        self.handle = handle;
    }

    /// Like a tool, a change of a constant must not be able to stop a run, so it caps the speeds.
    fn retune(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        self.constants.retune(&self.model, self.scenery.lightest(&self.model));
        let fresh = self.constants.flow(&self.model, &self.folding, 0.0);
        let Flow { gravity, borne_gravity, radial_viscosity, plain_viscosity, tension, .. } = fresh;
        let speed_cap = self.constants.sound_speed as f32;
        self.flow = Flow {
            gravity,
            borne_gravity,
            radial_viscosity,
            plain_viscosity,
            tension,
            speed_cap,
            ..self.flow
        };
    }

    pub(super) fn read_dials(&self) -> Dials {
        let Fluid { viscosity, density, tension, .. } = self.model.fluid;
        Dials {
            gravity: self.model.gravity,
            viscosity: Some(viscosity * density),
            tension: self.constants.has_surface.then_some(tension),
            temperature: None,
        }
    }

    pub(super) fn draw(&mut self, order: &Order) -> Result<Sketch, Halt> {
        let (model, counts) = (&self.model, [self.ledger.particles, self.dyes.len() as u64]);
        let (domain, fluid) = (&model.domain, &model.fluid);
        let easel = Easel {
            gravity: model.borne_gravity().as_vec3().into(),
            density: fluid.density as f32,
            compliance: self.constants.sound_speed.powi(-2) as f32,
            first_id: self.first_fluid,
            ..paint::on_torus(
                paint::easel(order, domain, counts, [fluid.spacing, fluid.radius()]),
                domain,
                &self.folding,
            )
        };
        let painted = match self.stepper.paint(&easel, &self.dyes, order.shared) {
            Some(painted) => painted?,
            None => {
                let (frame, unit_mass) = (report::frame(self)?, fluid.density * model.unit_volume());
                self.pool.install(|| paint::paint(&frame, domain, (order.tint, &easel), Some(unit_mass)))
            }
        };
        let shape = |solid: usize| {
            let (pose, offset) = self.scenery.mounting(SIDES + solid);
            let wrapped = domain.middle() + domain.nearest_image(pose.position - domain.middle());
            Some(placement(domain.origin, Pose { position: wrapped, ..pose } * Pose::at(-offset)))
        };
        let hands = self.hands.iter().flatten().map(|hand| (hand.position, hand.radius()));
        let hands = hands.chain(self.handle.map(|handle| (handle.target, fluid.spacing / 2.0)));
        let props = Props {
            tank: placement(domain.origin, self.scenery.tank() * Pose::at(domain.origin)),
            shapes: (0..model.solids.len()).map(shape).collect(),
            hands: hands.map(|(point, radius)| ((point - domain.origin).as_vec3(), radius as f32)).collect(),
        };
        Ok(paint::sketch(self.clock.time, &easel, painted, props))
    }

    pub(super) fn remember(&self) -> Result<Box<dyn Any + Send>, Halt> {
        let mut columns = Columns::default();
        self.stepper.inspect(&mut |own, _| {
            if own.positions.len() as u64 == u64::from(self.first_fluid) + self.ledger.particles {
                return columns.clone_from(own);
            }
            for index in (0..own.positions.len()).filter(|&index| own.positions[index].kind != GONE) {
                columns.positions.push(own.positions[index]);
                columns.velocities.push(own.velocities[index]);
                columns.windings.push(own.windings[index]);
                columns.scalars.get_or_insert_default().extend(own.scalars.as_ref().map(|all| all[index]));
            }
        })?;
        columns.scalars.get_or_insert_default();
        Ok(Box::new(Memory {
            columns,
            gravity: self.model.gravity,
            fluid: self.model.fluid,
            constants: self.constants,
            scenery: self.scenery.clone(),
            flow: self.flow,
            objects: self.objects.clone(),
            findings: self.findings,
            spouts: self.spouts.clone(),
            hands: self.hands.clone(),
            handle: self.handle,
            clock: self.clock,
            ledger: self.ledger,
            dyes: self.dyes.clone(),
        }))
    }

    pub(super) fn recall(&mut self, saved: &dyn Any, gpu: Option<Gpu>) -> Result<()> {
        let memory: &Memory = saved.downcast_ref().expect("this solver saved it");
        let layout = (&self.folding, self.crowding, memory.columns.clone());
        let mut stepper = stepper(&self.fixtures, layout, gpu, &self.pool)?;
        // The kick is found again. Surface tension's part of it is in the saved velocities already.
        let flow = Flow { tension: 0.0, ..memory.flow };
        stepper.forces(&flow, &memory.objects).map_err(|halt| self.diagnose(halt))?;
        (self.stepper, self.model.gravity, self.model.fluid) = (stepper, memory.gravity, memory.fluid);
        (self.constants, self.scenery, self.flow) = (memory.constants, memory.scenery.clone(), memory.flow);
        (self.objects, self.findings, self.spouts) =
            (memory.objects.clone(), memory.findings, memory.spouts.clone());
        (self.hands, self.handle, self.clock) = (memory.hands.clone(), memory.handle, memory.clock);
        (self.ledger, self.dyes, self.failure) = (memory.ledger, memory.dyes.clone(), None);
        gauges::sense(self, true).map_err(|halt| self.diagnose(halt))
    }
}
