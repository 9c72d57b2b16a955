//! The force field and the integrator, as the shaders of `wgsl/md/` read them.

use bytemuck::Zeroable;

use super::shaders::Constants;
use super::twin::twin;
use crate::layout::{
    CellGrid, ExternalField, ForceField, IntegratorParams, MinimizerStep, PairStyle, WallParams,
};

pub(super) struct MdArguments {
    /// The coefficients of [`PairStyle::Uniform`].
    uniform_pair: [[f32; 4]; 2],
    species: u32,
    /// Where these start in the tables.
    first_wall: u32,
    first_pair: u32,
    first_interval: u32,
    gravity: [f32; 3],
    /// The gravitational energy per unit mass of one fixed-point unit along each axis.
    potential_per_unit: [f32; 3],
    fixed_point_unit: [f32; 3],
    /// The box's upper sides: whole cells, and the rest in fixed-point units.
    upper_cells: [i32; 3],
    upper_rest: [u32; 3],
    walled_sides: u32,
    cutoff: f32,
    time_step: f32,
    max_move2: f32,
    half_skin2: f32,
    force_cap: f32,
    seed_low: u32,
    seed_high: u32,
    thermostat: u32,
    degrees_of_freedom: f32,
    /// One over the square of the thermostat's coupling time.
    coupling_rate2: f32,
    /// 1 − `ThermostatParams::decay`.
    loss: f32,
    /// 0 along a driven flow, and 1 along the other axes.
    across_flow: [f32; 3],
    /// One over the total mass along the axes where the center of mass moves freely, and 0 along the others.
    inverse_free_mass: [f32; 3],
    pub velocity_scale: [f32; 3],
    /// Its members are the twin's own. Their `dt` is the minimizer's.
    pub minimizer: MinimizerStep,
}
twin!(MdArguments {
    ..minimizer; uniform_pair, species, first_wall, first_pair, first_interval, gravity, potential_per_unit, fixed_point_unit,
    upper_cells, upper_rest, walled_sides, cutoff, time_step, max_move2, half_skin2, force_cap, seed_low, seed_high,
    thermostat, degrees_of_freedom, coupling_rate2, loss, across_flow, inverse_free_mass, velocity_scale,
});

/// What the host keeps of a force field whose tables are on the GPU.
pub(super) struct MdForces {
    pub external: ExternalField,
    pub constants: Constants,
    uniform_pair: [[f32; 4]; 2],
    species: u32,
    /// Of the walls, the pairs and the intervals.
    table_starts: [u32; 3],
}

impl MdForces {
    /// Also returns the tables.
    pub(super) fn new(forces: &ForceField) -> (Self, Vec<[f32; 4]>) {
        assert!(forces.atoms.is_none(), "the engine gives this back end no bonds and no charges");
        let wall = |wall: &WallParams| {
            [[wall.sigma, wall.repulsion, wall.attraction, wall.cutoff], [wall.energy_shift, 0.0, 0.0, 0.0]]
        };
        let mut tables: Vec<_> =
            forces.species_masses.iter().map(|&[mass, inverse]| [mass, inverse, 0.0, 0.0]).collect();
        let first_wall = tables.len();
        tables.extend(forces.walls.iter().flatten().flat_map(wall));
        let first_pair = tables.len();
        let mut uniform_pair = Default::default();
        let style = match &forces.pair.style {
            PairStyle::Uniform(pair) => {
                uniform_pair = bytemuck::cast(*pair);
                0
            }
            PairStyle::Mixed(pairs) => {
                tables.extend(bytemuck::cast_slice::<_, [f32; 4]>(pairs));
                1
            }
            PairStyle::Tabulated { table_refs, intervals } => {
                tables.extend(
                    table_refs.iter().map(|own| [own.inverse_cutoff2, f32::from_bits(own.first), 0.0, 0.0]),
                );
                tables.extend(intervals);
                2
            }
        };
        let this = Self {
            external: forces.external,
            constants: Constants {
                style,
                force_shifted: forces.pair.style.is_force_shifted(),
                ..Constants::default()
            },
            uniform_pair,
            species: forces.pair.species as u32,
            table_starts: [first_wall, first_pair, first_pair + forces.pair.species.pow(2)]
                .map(|start| start as u32),
        };
        (this, tables)
    }

    pub(super) fn arguments(&self, grid: &CellGrid, integrator: &IntegratorParams) -> MdArguments {
        let ExternalField { box_upper, gravity, fixed_point_unit, walled_sides, cutoff } = self.external;
        let thermostat = &integrator.thermostat;
        let [first_wall, first_pair, first_interval] = self.table_starts;
        let fall = |unit: [f64; 3]| (0..3).map(|axis| unit[axis] * f64::from(gravity[axis])).sum::<f64>();
        let along = |axes: u32, set: f64, clear: f64| {
            [1, 2, 4].map(|bit| if axes & bit != 0 { set } else { clear } as f32)
        };
        MdArguments {
            uniform_pair: self.uniform_pair,
            species: self.species,
            first_wall,
            first_pair,
            first_interval,
            gravity,
            potential_per_unit: grid.to_length_f64.map(|unit| (-fall(unit) * f64::from(cutoff)) as f32),
            fixed_point_unit,
            upper_cells: [0, 1, 2].map(|axis| (box_upper[axis] >> grid.bits[axis]) as i32),
            upper_rest: [0, 1, 2].map(|axis| box_upper[axis].rem_euclid(1 << grid.bits[axis]) as u32),
            walled_sides,
            cutoff,
            time_step: integrator.dt,
            max_move2: integrator.max_move2,
            half_skin2: integrator.half_skin2,
            force_cap: integrator.force_cap,
            seed_low: integrator.seed as u32,
            seed_high: (integrator.seed >> 32) as u32,
            thermostat: thermostat.kind,
            degrees_of_freedom: thermostat.degrees_of_freedom as f32,
            coupling_rate2: thermostat.coupling_time.powi(-2) as f32,
            loss: (1.0 - thermostat.decay) as f32,
            across_flow: along(thermostat.flow_axes, 0.0, 1.0),
            inverse_free_mass: along(thermostat.free_axes, thermostat.total_mass.recip(), 0.0),
            velocity_scale: [1.0; 3],
            minimizer: MinimizerStep::zeroed(),
        }
    }
}
