//! The numerical parameters of a run (speed of sound, artificial viscosity, shifting), derived from the
//! scene's speeds and sizes, and the limits on the time step.

use glam::{DVec3, IVec3};
use meniscus_kernels::layout::fluid::SphParams;

use super::model::{Mobility, SphModel};
use crate::base::text::significant;
use crate::space::GridMapping;

/// The coefficient δ of density diffusion, which here acts on the pressure.
const DENSITY_DIFFUSION: f64 = 0.1;
/// CFL number: the time step, in units of the time that sound takes to cross a smoothing length.
const COURANT: f64 = 0.8;
/// The farthest that fluid may move relative to a wall in one step, in particle spacings.
const MAX_MOVE: f64 = 0.35;
/// The closest that a fluid particle may come to a solid, in particle spacings.
pub(super) const CLEARANCE: f64 = 0.15;
/// The longest shift in one step, in particle spacings.
const MAX_SHIFT: f64 = 0.05;
/// The shifting velocity, in units of the relative speed of a particle's neighbors. A much lower value lets
/// Taylor–Green vortices decay too fast, and twice this value makes the lid-driven cavity jitter.
const SHIFTING: f64 = 16.0;
/// The rate at which volume errors are turned into pressure, in units of reference speed / length scale.
const VOLUME_RELAXATION: f64 = 0.1;
/// The lowest kinematic viscosity under surface tension, in units of √(σ dx / ρ).
const CAPILLARY_VISCOSITY: f64 = 0.2;
/// The shifting velocity under surface tension, in units of √(σ / (ρ dx)).
const CAPILLARY_SHIFTING: f64 = 0.5;
/// The depth below the free surface at which the fitted curvature applies, in particle spacings. The two
/// outer layers alone would give 0.7, but they also sink in a little, as the Laplace pressure shows.
const CURVATURE_DEPTH: f64 = 0.9;
/// The highest Mach number at which a tool moves.
pub(super) const TOOL_MACH: f64 = 0.3;
/// The resolution of the fixed-point sums of loads and work, which are made dimensionless with c and h.
pub(super) const LOAD_UNIT: f64 = 1.0 / (1u64 << 36) as f64;

/// Properties of the fluid at the start, from which the reference speed is estimated.
#[derive(Clone, Copy, Default)]
pub(super) struct InitialFluid {
    pub volume: f64,
    /// The height of the highest point, along [`SphModel::up`].
    pub top: f64,
    /// The highest initial speed.
    pub speed: f64,
    /// False if the fluid fills a closed box.
    pub has_free_surface: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct SphConstants {
    /// The highest speed that the flow is expected to reach: U in `docs/fluid-physics.md`.
    pub reference_speed: f64,
    pub sound_speed: f64,
    /// Kinematic viscosity added to the physical one, to reach the preset's artificial viscosity, or the
    /// least that surface tension needs.
    pub numerical_viscosity: f64,
    /// The longest time step that viscosity, surface tension and light bodies allow.
    pub max_dt: f64,
    /// The edge of a cube (a square in 2D) with the fluid's initial volume.
    pub length_scale: f64,
    pub has_free_surface: bool,
}

/// Σ f(d, t) over the sites of a square or cubic lattice within the kernel's support, with d in support
/// radii and t = 1 − |d|. Each row is displaced along x by `slide` spacings from the one below.
fn lattice_sum(model: &SphModel, slide: f64, f: impl Fn(DVec3, f64) -> f64) -> f64 {
    let rows = 8;
    let layers = if model.domain.dimensions == 3 { 8 } else { 0 };
    let sites = (-layers..=layers).flat_map(|z| {
        (-rows..=rows).flat_map(move |y| (-rows..=rows).map(move |x| IVec3::new(x, y, z).as_dvec3()))
    });
    let offsets = sites.map(|site| (site + DVec3::X * slide * site.y) / (2.0 * model.fluid.smoothing_ratio));
    offsets.filter(|d| d.length() < 1.0).map(|d| f(d, 1.0 - d.length())).sum()
}

/// An estimate of the highest speed that the flow will reach, from everything in the scene that drives it.
fn reference_speed(model: &SphModel, initial: &InitialFluid, length_scale: f64) -> f64 {
    let domain = &model.domain;
    let fluid = &model.fluid;
    let up = model.up();
    let box_center = domain.center();
    let half = domain.flatten(domain.cell.diagonal() / 2.0);
    let after_falling = |top: f64, speed: f64| {
        (speed * speed
            + 2.0
                * model.hydrostatic_gravity().length()
                * (top - box_center.dot(up) + half.dot(up.abs())).max(0.0))
        .sqrt()
    };
    let mut speeds = vec![
        after_falling(initial.top, 0.0),
        initial.speed,
        (fluid.surface_tension / (fluid.density * length_scale / 2.0)).sqrt(),
    ];
    speeds.extend(model.wall_velocities.map(DVec3::length));
    speeds.extend(model.motion.iter().map(|motion| motion.max_speed(box_center, half.length())));
    speeds.extend(model.inlets.iter().map(|inlet| after_falling(inlet.pose.position.dot(up), inlet.speed)));
    speeds.extend(model.tools.iter().flat_map(|script| {
        script.path.iter().map(|point| after_falling(point.dot(up), script.tool.speed.unwrap_or(0.0)))
    }));
    speeds.extend(model.solids.iter().map(|solid| {
        match (&solid.mobility, solid.geometry.pose.position, solid.geometry.bounding_radius()) {
            (Mobility::Fixed, ..) => 0.0,
            (Mobility::Driven(motion), center, radius) => motion.max_speed(center, radius),
            (Mobility::Free { velocity, angular_velocity, .. }, center, radius) => {
                after_falling(center.dot(up), velocity.length() + angular_velocity.length() * radius)
            }
        }
    }));
    // In a full box only sound tells the fluid that a solid has reversed, so sound must cross the box many
    // times in one period of the motion.
    let driven = model.solids.iter().filter_map(|solid| match &solid.mobility {
        Mobility::Driven(motion) => Some(motion),
        _ => None,
    });
    let oscillations = driven.chain(&model.motion).filter(|_| !initial.has_free_surface);
    speeds.extend(oscillations.map(|motion| motion.frequency() * half.max_element() / 2.0));
    // A body force along a periodic axis accelerates the flow until the drag of the walls balances it.
    let gap = (0..domain.dimensions)
        .filter(|&axis| !domain.is_periodic(axis))
        .map(|axis| domain.width(axis))
        .reduce(f64::min)
        .unwrap_or(length_scale);
    let viscous_time = gap * gap / fluid.viscosity / if initial.has_free_surface { 2.0 } else { 8.0 };
    speeds.push(
        (model.gravity - model.hydrostatic_gravity()).length() * viscous_time.min(model.duration().max(1.0)),
    );
    // The viscous pressure drop Δp of an inflow between the walls (Poiseuille flow), as the speed √(Δp / ρ).
    let length = half.max_element() * 2.0;
    let section = gap.powi(domain.dimensions as i32 - 1);
    let inflow: f64 = model.inlets.iter().map(|inlet| inlet.speed * inlet.section.area()).sum();
    speeds.push((12.0 * fluid.viscosity * inflow / section * length).sqrt() / gap);
    let speed = speeds.into_iter().fold(0.0, f64::max);
    // If nothing in the scene sets a speed, allow for a tool that crosses the fluid in a second.
    let speed = if speed > 0.0 { speed } else { length_scale };
    // At low Reynolds number, viscous stress sets the pressures rather than inertia.
    speed.max((10.0 * fluid.viscosity * speed / length_scale).sqrt().min(3.0 * speed))
}

impl SphConstants {
    /// `min_body_thickness` is the least mass per surface area of any free body, over the fluid's density.
    pub(super) fn new(model: &SphModel, initial: &InitialFluid, min_body_thickness: f64) -> Self {
        let fluid = &model.fluid;
        let dimensions = model.domain.dimensions as f64;
        let volume = if initial.volume > 0.0 { initial.volume } else { model.domain.volume() };
        let length_scale = volume.powf(1.0 / dimensions);
        let speed = reference_speed(model, initial, length_scale);
        let sound_speed = fluid.sound_speed.unwrap_or(fluid.preset.sound_speed_ratio * speed);
        let has_free_surface = initial.has_free_surface;
        let mut constants = Self {
            reference_speed: speed,
            sound_speed,
            numerical_viscosity: 0.0,
            max_dt: 0.0,
            length_scale,
            has_free_surface,
        };
        constants.update_viscosity_and_max_dt(model, min_body_thickness);
        constants
    }

    /// Recomputes the constants that depend on the viscosity and the surface tension.
    pub(super) fn update_viscosity_and_max_dt(&mut self, model: &SphModel, min_body_thickness: f64) {
        let fluid = &model.fluid;
        let dimensions = model.domain.dimensions as f64;
        let sound_speed = self.sound_speed;
        let h = fluid.support_radius() / 2.0;
        // Capillary waves as short as the spacing are not resolved, and would grow unless they were damped.
        let capillary_viscosity = CAPILLARY_VISCOSITY
            * (fluid.surface_tension * fluid.spacing / fluid.density).sqrt()
            * f64::from(self.has_free_surface);
        let numerical_viscosity = ((fluid.preset.artificial_viscosity * h * sound_speed
            / (2.0 * (dimensions + 2.0)))
            .max(capillary_viscosity)
            - fluid.viscosity)
            .max(0.0);
        let limits = [
            0.07 * h * h / (fluid.viscosity + numerical_viscosity),
            0.1 * (fluid.density * h.powi(3) / fluid.surface_tension).sqrt(),
            COURANT * h / sound_speed * (min_body_thickness / fluid.spacing).sqrt(),
        ];
        self.max_dt = limits.into_iter().fold(f64::INFINITY, f64::min);
        self.numerical_viscosity = numerical_viscosity;
    }

    pub(super) fn describe(&self, model: &SphModel) -> String {
        let sound_speed = significant(self.sound_speed, 3);
        let added = significant(self.numerical_viscosity * model.fluid.density, 2);
        format!("the speed of sound is {sound_speed} m/s, and numerical viscosity adds {added} Pa s")
    }

    /// The stable time step, given the fluid's highest speed and acceleration and the walls' highest speed.
    pub(super) fn time_step(&self, model: &SphModel, speed: f64, acceleration: f64, wall_speed: f64) -> f64 {
        let h = model.fluid.support_radius() / 2.0;
        let limits = [
            COURANT * h / (self.sound_speed + speed.max(wall_speed)),
            0.5 * (h / acceleration).sqrt(),
            MAX_MOVE * model.fluid.spacing / (speed + wall_speed),
        ];
        limits.into_iter().fold(self.max_dt, f64::min)
    }

    /// The parameters of the passes that do not depend on the time step.
    pub(super) fn params(&self, model: &SphModel, mapping: &GridMapping, skin: f64) -> SphParams {
        let fluid = &model.fluid;
        let domain = &model.domain;
        let c = self.sound_speed;
        let h = fluid.support_radius() / 2.0;
        let dimensions = domain.dimensions as f64;
        let gradient_norm = dimensions / lattice_sum(model, 0.0, |d, t| t.powi(3) * d.length_squared());
        // Monaghan's viscosity acts along the line between two particles. It is correct at a free surface and
        // conserves angular momentum, but varies by about 3% with the arrangement of the particles. This
        // factor calibrates it on a sheared lattice.
        let shear = (dimensions + 2.0)
            * gradient_norm
            * lattice_sum(model, 0.25, |d, t| t.powi(3) * (d.x * d.y).powi(2) / d.length_squared().max(1e-9));
        let (monaghan, morris) =
            if self.has_free_surface { (fluid.viscosity / shear, 0.0) } else { (0.0, fluid.viscosity) };
        SphParams {
            gravity: model.gravity.as_vec3().into(),
            hydrostatic_gravity: model.hydrostatic_gravity().as_vec3().into(),
            fixed_point_unit: mapping.fixed_point_unit.diagonal().as_vec3().into(),
            period: [0, 1, 2]
                .map(|axis| if domain.is_periodic(axis) { domain.width(axis) as f32 } else { 0.0 }),
            support_radius: fluid.support_radius() as f32,
            density: fluid.density as f32,
            bulk_modulus: (fluid.density * c * c) as f32,
            min_boundary_pressure: if self.has_free_surface { 0.0 } else { f32::MIN },
            // Half the value at which shifting would overshoot.
            shift_ceiling: (0.1 * fluid.support_radius()) as f32,
            kernel_norm: lattice_sum(model, 0.0, |_, t| t.powi(4) * (5.0 - 4.0 * t)).recip() as f32,
            gradient_norm: gradient_norm as f32,
            monaghan_viscosity: (monaghan + self.numerical_viscosity) as f32,
            morris_viscosity: morris as f32,
            diffusivity: (DENSITY_DIFFUSION * h * c) as f32,
            surface_tension: if self.has_free_surface { fluid.surface_tension as f32 } else { 0.0 },
            curvature_depth: (CURVATURE_DEPTH * fluid.spacing / fluid.support_radius()) as f32,
            max_shift: (MAX_SHIFT * fluid.spacing) as f32,
            clearance: (CLEARANCE * fluid.spacing) as f32,
            half_skin2: (skin / 2.0).powi(2) as f32,
            speed_limit2: (3.0 * c.max(self.reference_speed)).powi(2) as f32,
            pressure_limit: (3.0 * fluid.density * c * c) as f32,
            load_scale: (h / (c * c) / LOAD_UNIT) as f32,
            work_scale: (1.0 / (c * c) / LOAD_UNIT) as f32,
            has_free_surface: self.has_free_surface.into(),
            speed_cap: f32::INFINITY,
            ..SphParams::default()
        }
    }

    /// Sets the parameters that depend on the time step.
    pub(super) fn set_time_step(&self, model: &SphModel, params: &mut SphParams, kick_dt: f64, dt: f64) {
        let fluid = &model.fluid;
        params.kick_dt = kick_dt as f32;
        params.dt = dt as f32;
        params.advection = 1.0;
        params.shift_gain = 0.0;
        // Under a free surface, gravity keeps the particles evenly spread, and shifting would only excite
        // waves.
        if !self.has_free_surface {
            params.shift_gain = (SHIFTING * dt) as f32;
        }
        // Without shifting, a surface under tension would break into clumps even at rest.
        let capillary = (f64::from(params.surface_tension) / (fluid.density * fluid.spacing)).sqrt();
        params.shift_floor = ((CAPILLARY_SHIFTING * capillary * dt) as f32).min(params.shift_ceiling);
        params.surface_shift = params.shift_floor;
        params.volume_relaxation =
            (VOLUME_RELAXATION * self.reference_speed / self.length_scale).min(0.01 / dt) as f32;
    }

    /// Sets the parameters for one iteration of particle packing: no time passes, and particles only shift
    /// into the gaps around solids. Iteration 0 does not shift; it only detects the free surface.
    pub(super) fn set_packing_step(params: &mut SphParams, iteration: usize) {
        params.kick_dt = 0.0;
        params.dt = 1.0;
        params.advection = 0.0;
        params.surface_shift = 0.0;
        params.shift_gain = 0.0;
        params.shift_floor = if iteration > 0 { params.shift_ceiling } else { 0.0 };
    }
}
