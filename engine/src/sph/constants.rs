//! The numerical parameters of a run (speed of sound, artificial viscosity, shifting), derived from the
//! scene's speeds and sizes, and the limits on the time step.

use glam::{DVec3, IVec3};
use meniscus_kernels::layout::fluid::{SphObject, SphParams};

use super::model::SphModel;
use super::reference_speed::{InitialFluid, reference_speed};
use crate::base::text::significant;
use crate::space::GridMapping;

/// The coefficient δ of density diffusion, which here acts on the pressure.
const DENSITY_DIFFUSION: f64 = 0.1;
/// CFL number: the time step, in units of the time that sound takes to cross a smoothing length.
const COURANT: f64 = 0.8;
/// The farthest that fluid may move relative to a wall in one step, in particle spacings.
const MAX_MOVE: f64 = 0.35;
/// Without fluid: the farthest that a body at the reference speed moves in one step, in units of the finest detail.
const DRY_MOVE: f64 = 0.2;
/// The same with joints. A body that swings on one loses energy in proportion to the time step.
const JOINTED_MOVE: f64 = 0.05;
/// The closest that a fluid particle may come to a solid, in particle spacings.
pub(super) const CLEARANCE: f64 = 0.15;
/// The longest shift in one step, in particle spacings.
const MAX_SHIFT: f64 = 0.05;
/// The shifting velocity, in units of the relative speed of a particle's neighbors. A much lower value lets
/// Taylor–Green vortices decay too fast, and twice this value makes the lid-driven cavity jitter.
const SHIFTING: f64 = 16.0;
/// The rate at which volume errors are turned into pressure, in units of reference speed / length scale.
const VOLUME_RELAXATION: f64 = 0.1;
/// In calm water the artificial viscosity falls to this share of the preset's. Less would hardly help waves,
/// and would double the spurious currents in still water.
const CALM_SHARE: f64 = 0.25;
/// The lowest kinematic viscosity under surface tension, in units of √(σ dx / ρ).
const CAPILLARY_VISCOSITY: f64 = 0.09;
/// The suction that a wall holds at the contact line, in units of σ / dx: that of the tightest meniscus.
const CAPILLARY_SUCTION: f64 = 2.0;
/// The shifting velocity under surface tension, in units of √(σ / (ρ dx)).
const CAPILLARY_SHIFTING: f64 = 0.5;
/// The depth below the free surface at which the fitted curvature applies, in particle spacings. It is
/// calibrated on the Laplace pressure and the period of a drop.
const CURVATURE_DEPTH: f64 = 0.45;
/// The largest stress that the wall law may give, in units of that on a no-slip wall.
const MAX_WALL_DRAG: f64 = 20.0;
/// The highest Mach number at which a tool moves.
pub(super) const TOOL_MACH: f64 = 0.3;
/// The resolution of the fixed-point sums of loads and work, which are made dimensionless with c and h.
pub(super) const LOAD_UNIT: f64 = 1.0 / (1u64 << 36) as f64;

#[derive(Clone, Copy)]
pub(crate) struct SphConstants {
    /// The highest speed that the flow is expected to reach: U in `docs/fluid-physics.md`.
    pub reference_speed: f64,
    pub sound_speed: f64,
    /// The highest speed of the fluid in the recent past.
    pub flow_speed: f64,
    /// The kinematic viscosity that stands for unresolved turbulence.
    pub eddy_viscosity: f64,
    /// Kinematic viscosity added to the physical one, to reach the artificial viscosity, the eddy viscosity,
    /// or the least that surface tension needs.
    pub numerical_viscosity: f64,
    /// The longest time step that viscosity, surface tension and light bodies allow.
    pub max_dt: f64,
    /// The edge of a cube (a square in 2D) with the fluid's initial volume.
    pub length_scale: f64,
    pub has_free_surface: bool,
    /// Whether the fluid flows from an inlet through a space that it fills, and ends only where it flows out.
    pub is_duct: bool,
    /// Whether solids and openings enclose the fluid, so that no air can reach it. It can still cavitate.
    pub is_sealed: bool,
}

/// Σ f(d, t) over the sites of a square or cubic lattice within the kernel's support, with d in support
/// radii and t = 1 − |d|. Each row is displaced along x by `slide` spacings from the one below.
pub(super) fn lattice_sum(model: &SphModel, slide: f64, f: impl Fn(DVec3, f64) -> f64) -> f64 {
    let rows = 8;
    let layers = if model.domain.dimensions == 3 { 8 } else { 0 };
    let sites = (-layers..=layers).flat_map(|z| {
        (-rows..=rows).flat_map(move |y| (-rows..=rows).map(move |x| IVec3::new(x, y, z).as_dvec3()))
    });
    let offsets = sites.map(|site| (site + DVec3::X * slide * site.y) / (2.0 * model.fluid.smoothing_ratio));
    offsets.filter(|d| d.length() < 1.0).map(|d| f(d, 1.0 - d.length())).sum()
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
            flow_speed: speed,
            eddy_viscosity: 0.0,
            numerical_viscosity: 0.0,
            max_dt: 0.0,
            length_scale,
            has_free_surface,
            is_duct: initial.is_duct,
            is_sealed: initial.is_sealed,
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
        let speed = self.flow_speed.max(CALM_SHARE * self.reference_speed);
        let artificial_viscosity =
            fluid.preset.artificial_viscosity * h * sound_speed.min(fluid.preset.sound_speed_ratio * speed)
                / (2.0 * (dimensions + 2.0));
        let total = artificial_viscosity.max(capillary_viscosity).max(self.eddy_viscosity);
        self.numerical_viscosity = (total - fluid.viscosity).max(0.0);
        let limits = [
            self.viscous_time_step(model),
            0.1 * (fluid.density * h.powi(3) / fluid.surface_tension).sqrt(),
            COURANT * h / sound_speed * (min_body_thickness / fluid.spacing).sqrt(),
        ];
        let dry_move = if model.joints.is_empty() { DRY_MOVE } else { JOINTED_MOVE };
        self.max_dt = match model.is_dry {
            true => dry_move * model.detail() / self.reference_speed,
            false => limits.into_iter().fold(f64::INFINITY, f64::min),
        };
    }

    fn viscous_time_step(&self, model: &SphModel) -> f64 {
        let h = model.fluid.support_radius() / 2.0;
        0.07 * h * h / (model.fluid.viscosity + self.numerical_viscosity)
    }

    pub(super) fn describe(&self, model: &SphModel) -> String {
        let sound_speed = significant(self.sound_speed, 3);
        let added = significant(self.numerical_viscosity * model.fluid.density, 2);
        format!("the speed of sound is {sound_speed} m/s, and numerical viscosity adds {added} Pa s at first")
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

    /// The parameters of the passes. Those that depend on the time step or on the objects come from `rest`.
    pub(super) fn params(
        &self,
        model: &SphModel,
        mapping: &GridMapping,
        skin: f64,
        rest: SphParams,
    ) -> SphParams {
        let fluid = &model.fluid;
        let domain = &model.domain;
        let c = self.sound_speed;
        let h = fluid.support_radius() / 2.0;
        let dimensions = domain.dimensions as f64;
        let gradient_norm = dimensions / lattice_sum(model, 0.0, |d, t| t.powi(3) * d.length_squared());
        // Monaghan's viscosity acts along the line between two particles. It is correct at a free surface and
        // conserves angular momentum, but is up to 8% lower in a sheared lattice than in a glass, where this
        // factor would be 1. A flow may have either, so it is calibrated halfway between them.
        let in_lattice = (dimensions + 2.0)
            * gradient_norm
            * lattice_sum(model, 0.25, |d, t| t.powi(3) * (d.x * d.y).powi(2) / d.length_squared().max(1e-9));
        let shear = in_lattice.midpoint(1.0);
        let needs_monaghan = self.has_free_surface && !self.is_duct;
        let (monaghan, morris) =
            if needs_monaghan { (fluid.viscosity / shear, 0.0) } else { (0.0, fluid.viscosity) };
        // A jump in velocity at a wall acts on a pair once for each row between them, and a gradient once
        // more.
        let rows_moment = |power: i32| {
            lattice_sum(model, 0.25, |d, t| {
                let share = if needs_monaghan { d.x * d.x / d.length_squared().max(1e-9) } else { 1.0 };
                t.powi(3) * share * d.y.abs().powi(power)
            })
        };
        let wall_distance = rows_moment(2) / rows_moment(1) * h;
        SphParams {
            gravity: model.gravity.as_vec3().into(),
            hydrostatic_gravity: model.hydrostatic_gravity().as_vec3().into(),
            fixed_point_unit: mapping.fixed_point_unit.diagonal().as_vec3().into(),
            period: [0, 1, 2]
                .map(|axis| if domain.is_periodic(axis) { domain.width(axis) as f32 } else { 0.0 }),
            support_radius: fluid.support_radius() as f32,
            spacing: fluid.spacing as f32,
            density: fluid.density as f32,
            bulk_modulus: (fluid.density * c * c) as f32,
            cavitation_pressure: if self.has_free_surface {
                fluid.cavitation_pressure as f32
            } else {
                f32::MIN
            },
            // Half the value at which shifting would overshoot.
            shift_ceiling: (0.1 * fluid.support_radius()) as f32,
            kernel_norm: lattice_sum(model, 0.0, |_, t| t.powi(4) * (5.0 - 4.0 * t)).recip() as f32,
            gradient_norm: gradient_norm as f32,
            monaghan_viscosity: (monaghan + self.numerical_viscosity) as f32,
            morris_viscosity: morris as f32,
            viscosity: fluid.viscosity as f32,
            wall_distance: wall_distance as f32,
            no_slip_drag: ((fluid.viscosity + self.numerical_viscosity) / wall_distance) as f32,
            capillary_suction: (CAPILLARY_SUCTION * fluid.surface_tension / fluid.spacing) as f32,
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
            has_air: (self.has_free_surface && !self.is_sealed).into(),
            loaded_flag: SphObject::COUPLED,
            ..rest
        }
    }

    /// Sets the parameters that depend on the time step.
    pub(super) fn set_time_step(&self, model: &SphModel, params: &mut SphParams, kick_dt: f64, dt: f64) {
        let fluid = &model.fluid;
        params.kick_dt = kick_dt as f32;
        params.dt = dt as f32;
        params.advection = 1.0;
        params.max_wall_drag = (self.viscous_time_step(model) / dt).clamp(1.0, MAX_WALL_DRAG) as f32;
        params.shift_gain = (SHIFTING * dt) as f32;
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
        params.max_wall_drag = 1.0;
        params.shift_gain = 0.0;
        params.shift_floor = if iteration > 0 { params.shift_ceiling } else { 0.0 };
    }
}
