//! The solver's constants, which follow from a scene's speeds and sizes, and the time step.

use glam::{DVec3, IVec3};
use meniscus_kernels::layout::fluid::Flow;
use serde::{Deserialize, Serialize};

use super::model::{Model, Nature};
use crate::space::Folding;
use crate::words::significant;

/// δ, of the pressure's diffusion.
const DIFFUSION: f64 = 0.1;
/// The step, in the times that sound takes to cross a smoothing length.
const COURANT: f64 = 0.8;
/// In spacings: the farthest that fluid moves against a wall in a step, and how close it may come.
const LONGEST_MOVE: f64 = 0.35;
pub(super) const CLEARANCE: f64 = 0.15;
const LONGEST_SHIFT: f64 = 0.05;
/// The speed of shifting, in relative speeds of a particle's neighbors. Much less lets
/// Taylor–Green vortices decay too fast, and twice it makes the driven cavity jitter.
const SHIFTING: f64 = 16.0;
/// The rate at which errors of volume become pressure, in flow speeds over the fluid's size.
const RESTORING: f64 = 0.1;
/// The least viscosity under surface tension, in √(σ dx / ρ).
const CALMING: f64 = 0.2;
/// The speed of shifting under surface tension, in √(σ / ρ dx).
const CAPILLARY_SHIFTING: f64 = 0.5;
/// In spacings: how far below the surface the curvature is taken to be measured. The two outer layers
/// would make it 0.7, but they also sink in a little, which Laplace's pressure shows.
const SKIN_DEPTH: f64 = 0.9;
/// Tools move at most at this share of the speed of sound.
pub(super) const TOOL_MACH: f64 = 0.3;
pub(super) const LOAD_UNIT: f64 = 1.0 / (1u64 << 36) as f64;

/// What the fluid is like at the start.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub volume: f64,
    /// The highest point, along "up", and the fastest speed.
    pub top: f64,
    pub speed: f64,
    /// False if it fills a closed box.
    pub has_surface: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Constants {
    /// The fastest that the flow is expected to go.
    pub speed: f64,
    pub sound_speed: f64,
    /// Kinematic. It only tops up the physical viscosity.
    pub numerical_viscosity: f64,
    /// The longest step that viscosity, surface tension and light bodies allow.
    pub longest_step: f64,
    size: f64,
    pub has_surface: bool,
}

/// Σ f(offset in kernel radii, t) over a lattice, whose rows are slid by `slide` spacings each.
fn lattice_sum(model: &Model, slide: f64, f: impl Fn(DVec3, f64) -> f64) -> f64 {
    let (reach, layers) = (8, if model.domain.dimensions == 3 { 8 } else { 0 });
    let sites = (-layers..=layers).flat_map(|z| {
        (-reach..=reach).flat_map(move |y| (-reach..=reach).map(move |x| IVec3::new(x, y, z).as_dvec3()))
    });
    let offsets = sites.map(|site| (site + DVec3::X * slide * site.y) / (2.0 * model.fluid.smoothing));
    offsets.filter(|d| d.length() < 1.0).map(|d| f(d, 1.0 - d.length())).sum()
}

fn expected_speed(model: &Model, extent: &Extent, size: f64) -> f64 {
    let (domain, fluid, up) = (&model.domain, &model.fluid, model.up());
    let (middle, half) = (domain.middle(), domain.flatten(domain.cell.diagonal() / 2.0));
    let fall = |top: f64, speed: f64| {
        (speed * speed
            + 2.0 * model.borne_gravity().length() * (top - middle.dot(up) + half.dot(up.abs())).max(0.0))
        .sqrt()
    };
    let mut speeds =
        vec![fall(extent.top, 0.0), extent.speed, (fluid.tension / (fluid.density * size / 2.0)).sqrt()];
    speeds.extend(model.wall_velocities.map(DVec3::length));
    speeds.extend(model.motion.iter().map(|motion| motion.top_speed(middle, half.length())));
    speeds.extend(model.inlets.iter().map(|inlet| fall(inlet.pose.position.dot(up), inlet.speed)));
    speeds.extend(model.tools.iter().flat_map(|gesture| {
        gesture.path.iter().map(|point| fall(point.dot(up), gesture.tool.speed.unwrap_or(0.0)))
    }));
    speeds.extend(model.solids.iter().map(|solid| {
        match (&solid.nature, solid.geometry.pose.position, solid.geometry.reach()) {
            (Nature::Fixed, ..) => 0.0,
            (Nature::Driven(motion), center, reach) => motion.top_speed(center, reach),
            (Nature::Free { velocity, spin, .. }, center, reach) => {
                fall(center.dot(up), velocity.length() + spin.length() * reach)
            }
        }
    }));
    // In a full box only sound tells the fluid that a solid has turned back, so it must cross many times in a period.
    let driven = model.solids.iter().filter_map(|solid| match &solid.nature {
        Nature::Driven(motion) => Some(motion),
        _ => None,
    });
    let swings = driven.chain(&model.motion).filter(|_| !extent.has_surface);
    speeds.extend(swings.map(|motion| motion.frequency() * half.max_element() / 2.0));
    // A force along a periodic axis acts until the walls' drag balances it.
    let gap = (0..domain.dimensions)
        .filter(|&axis| !domain.is_periodic(axis))
        .map(|axis| domain.width(axis))
        .reduce(f64::min)
        .unwrap_or(size);
    let settling = gap * gap / fluid.viscosity / if extent.has_surface { 2.0 } else { 8.0 };
    speeds.push((model.gravity - model.borne_gravity()).length() * settling.min(model.duration().max(1.0)));
    // What friction takes from an inflow between the walls, as a speed.
    let (length, section) = (half.max_element() * 2.0, gap.powi(domain.dimensions as i32 - 1));
    let inflow: f64 = model.inlets.iter().map(|inlet| inlet.speed * inlet.mouth.area()).sum();
    speeds.push((12.0 * fluid.viscosity * inflow / section * length).sqrt() / gap);
    let speed = speeds.into_iter().fold(0.0, f64::max);
    // With nothing to go by, allow for a tool that crosses the fluid in a second.
    let speed = if speed > 0.0 { speed } else { size };
    // In a slow and viscous flow it is friction, not inertia, that sets the pressures.
    speed.max((10.0 * fluid.viscosity * speed / size).sqrt().min(3.0 * speed))
}

impl Constants {
    /// `lightest` is the least mass that a body has for a unit of its surface, over the fluid's density.
    pub(super) fn new(model: &Model, extent: &Extent, lightest: f64) -> Self {
        let (fluid, dimensions) = (&model.fluid, model.domain.dimensions as f64);
        let room = if extent.volume > 0.0 { extent.volume } else { model.domain.volume() };
        let size = room.powf(1.0 / dimensions);
        let speed = expected_speed(model, extent, size);
        let sound_speed = fluid.sound_speed.unwrap_or(fluid.preset.stiffness * speed);
        let has_surface = extent.has_surface;
        let mut this =
            Self { speed, sound_speed, numerical_viscosity: 0.0, longest_step: 0.0, size, has_surface };
        this.retune(model, lightest);
        this
    }

    /// Sets what depends on the viscosity and the surface tension.
    pub(super) fn retune(&mut self, model: &Model, lightest: f64) {
        let (fluid, dimensions, sound_speed) =
            (&model.fluid, model.domain.dimensions as f64, self.sound_speed);
        let h = fluid.radius() / 2.0;
        // Ripples as short as the spacing cannot be resolved, and would feed on their own errors.
        let calming =
            CALMING * (fluid.tension * fluid.spacing / fluid.density).sqrt() * f64::from(self.has_surface);
        let numerical_viscosity = ((fluid.preset.damping * h * sound_speed / (2.0 * (dimensions + 2.0)))
            .max(calming)
            - fluid.viscosity)
            .max(0.0);
        let limits = [
            0.07 * h * h / (fluid.viscosity + numerical_viscosity),
            0.1 * (fluid.density * h.powi(3) / fluid.tension).sqrt(),
            COURANT * h / sound_speed * (lightest / fluid.spacing).sqrt(),
        ];
        self.longest_step = limits.into_iter().fold(f64::INFINITY, f64::min);
        self.numerical_viscosity = numerical_viscosity;
    }

    pub(super) fn describe(&self, model: &Model) -> String {
        let (sound_speed, added) = (
            significant(self.sound_speed, 3),
            significant(self.numerical_viscosity * model.fluid.density, 2),
        );
        format!("the speed of sound is {sound_speed} m/s, and numerical viscosity adds {added} Pa s")
    }

    /// For the fastest speed and the largest acceleration in the fluid, and the fastest wall.
    pub(super) fn time_step(&self, model: &Model, speed: f64, acceleration: f64, wall_speed: f64) -> f64 {
        let h = model.fluid.radius() / 2.0;
        let limits = [
            COURANT * h / (self.sound_speed + speed.max(wall_speed)),
            0.5 * (h / acceleration).sqrt(),
            LONGEST_MOVE * model.fluid.spacing / (speed + wall_speed),
        ];
        limits.into_iter().fold(self.longest_step, f64::min)
    }

    /// All that stays the same from step to step.
    pub(super) fn flow(&self, model: &Model, folding: &Folding, skin: f64) -> Flow {
        let (fluid, domain, c) = (&model.fluid, &model.domain, self.sound_speed);
        let (h, dimensions) = (fluid.radius() / 2.0, domain.dimensions as f64);
        let gradient_norm = dimensions / lattice_sum(model, 0.0, |d, t| t.powi(3) * d.length_squared());
        // Friction along the line between two particles is right at a free surface and conserves angular
        // momentum, but it depends by some 3% on their arrangement. This scales it for a typical one.
        let shear = (dimensions + 2.0)
            * gradient_norm
            * lattice_sum(model, 0.25, |d, t| t.powi(3) * (d.x * d.y).powi(2) / d.length_squared().max(1e-9));
        let (radial, plain) =
            if self.has_surface { (fluid.viscosity / shear, 0.0) } else { (0.0, fluid.viscosity) };
        Flow {
            gravity: model.gravity.as_vec3().into(),
            borne_gravity: model.borne_gravity().as_vec3().into(),
            quantum: folding.quantum.diagonal().as_vec3().into(),
            period: [0, 1, 2]
                .map(|axis| if domain.is_periodic(axis) { domain.width(axis) as f32 } else { 0.0 }),
            radius: fluid.radius() as f32,
            density: fluid.density as f32,
            stiffness: (fluid.density * c * c) as f32,
            least_wall_pressure: if self.has_surface { 0.0 } else { f32::MIN },
            // Half of what would overshoot.
            shift_ceiling: (0.1 * fluid.radius()) as f32,
            sum_norm: lattice_sum(model, 0.0, |_, t| t.powi(4) * (5.0 - 4.0 * t)).recip() as f32,
            gradient_norm: gradient_norm as f32,
            radial_viscosity: (radial + self.numerical_viscosity) as f32,
            plain_viscosity: plain as f32,
            diffusivity: (DIFFUSION * h * c) as f32,
            tension: if self.has_surface { fluid.tension as f32 } else { 0.0 },
            skin_depth: (SKIN_DEPTH * fluid.spacing / fluid.radius()) as f32,
            longest_shift: (LONGEST_SHIFT * fluid.spacing) as f32,
            clearance: (CLEARANCE * fluid.spacing) as f32,
            half_skin2: (skin / 2.0).powi(2) as f32,
            speed_limit2: (3.0 * c.max(self.speed)).powi(2) as f32,
            pressure_limit: (3.0 * fluid.density * c * c) as f32,
            load_scale: (h / (c * c) / LOAD_UNIT) as f32,
            work_scale: (1.0 / (c * c) / LOAD_UNIT) as f32,
            has_surface: self.has_surface.into(),
            speed_cap: f32::INFINITY,
            ..Flow::default()
        }
    }

    /// Sets what depends on the length of the step.
    pub(super) fn pace(&self, model: &Model, flow: &mut Flow, kick: f64, dt: f64) {
        let fluid = &model.fluid;
        (flow.kick, flow.dt, flow.carrying, flow.shift_gain) = (kick as f32, dt as f32, 1.0, 0.0);
        // Under a free surface, weight keeps particles evenly spread, and shifting would only feed waves.
        if !self.has_surface {
            flow.shift_gain = (SHIFTING * dt) as f32;
        }
        // A surface under tension would tear into clumps even at rest.
        let capillary = (f64::from(flow.tension) / (fluid.density * fluid.spacing)).sqrt();
        flow.shift_floor = ((CAPILLARY_SHIFTING * capillary * dt) as f32).min(flow.shift_ceiling);
        flow.surface_shift = flow.shift_floor;
        flow.restoring = (RESTORING * self.speed / self.size).min(0.01 / dt) as f32;
    }

    /// A step in which no time passes, and particles only shift into the gaps around solids.
    /// The first only finds the surface.
    pub(super) fn settle(flow: &mut Flow, round: usize) {
        (flow.kick, flow.dt, flow.carrying, flow.surface_shift, flow.shift_gain) = (0.0, 1.0, 0.0, 0.0, 0.0);
        flow.shift_floor = if round > 0 { flow.shift_ceiling } else { 0.0 };
    }
}
