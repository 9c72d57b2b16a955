//! What is done to a fluid run from outside: commands and pictures.

use meniscus_kernels::layout::fluid::{Flow, SIDES};
use meniscus_kernels::layout::paint::Easel;

use super::model::{Action, Fluid, Tool};
use super::motion::Pose;
use super::report;
use super::solver::FluidSolver;
use super::tools::{Hand, Handle};
use crate::command::Command;
use crate::sketch::{Dials, Order, Props, Sketch, paint};
use crate::solver::Halt;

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
            Some((Pose { position: wrapped, ..pose } * Pose::at(-offset)).seen_from(domain.origin))
        };
        let hands = self.hands.iter().flatten().map(|hand| (hand.position, hand.radius()));
        let hands = hands.chain(self.handle.map(|handle| (handle.target, fluid.spacing / 2.0)));
        let props = Props {
            cell: None,
            tank: (self.scenery.tank() * Pose::at(domain.origin)).seen_from(domain.origin),
            shapes: (0..model.solids.len()).map(shape).collect(),
            hands: hands.map(|(point, radius)| ((point - domain.origin).as_vec3(), radius as f32)).collect(),
        };
        Ok(paint::sketch(self.clock.time, &easel, painted, props))
    }
}
