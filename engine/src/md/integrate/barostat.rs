//! The settings of a stage's barostat. `cell_rescaling.rs` applies them.

use glam::DVec3;

/// The number of box updates per coupling time. Euler integration then widens the variance of the volume by
/// about 1%.
const RESCALINGS_PER_TIME: f64 = 100.0;
const RESCALINGS_UNDER_STRAIN: f64 = 10.0;
/// The most steps between box updates. An update costs a measurement and a neighbor-list rebuild.
const MAX_PERIOD: f64 = 20.0;

/// The pressures at which a barostat or a relaxation aims.
#[derive(Clone, Copy)]
pub struct PressureTarget {
    /// For each axis, the target at the start and at the end of the stage. An axis without one keeps its
    /// length.
    pub pressures: [Option<[f64; 2]>; 3],
    /// How many of the first axes scale together, following their mean pressure: all for isotropic coupling,
    /// x and y for semi-isotropic coupling, and otherwise none.
    pub coupled_axes: usize,
}

impl PressureTarget {
    /// A 1 for each axis that has a target, and a 0 for the others.
    pub(crate) fn axes(&self) -> DVec3 {
        self.pressures.map(|ramp| f64::from(ramp.is_some())).into()
    }

    /// For each axis, the pressure minus its target, or zero if the axis keeps its length. `now` gives the present
    /// value of a ramp.
    pub(crate) fn deviations(&self, pressures: &[f64], now: impl Fn([f64; 2]) -> f64) -> [f64; 3] {
        let axes = self.coupled_axes;
        let mean = pressures[..axes].iter().sum::<f64>() / axes as f64;
        std::array::from_fn(|axis| {
            let pressure = if axis < axes { mean } else { pressures[axis] };
            self.pressures[axis].map_or(0.0, |ramp| pressure - now(ramp))
        })
    }
}

#[derive(Clone, Copy)]
pub struct Barostat {
    pub target: PressureTarget,
    /// Whether the stage also strains the box. There is then no equilibrium to sample, and the barostat must keep
    /// up with the strain, so it takes fewer and larger updates in one coupling time.
    pub follows_strain: bool,
    /// The coupling time.
    pub time: f64,
    /// Unless the scene sets it, this is only a first guess: see `compressibility.rs`.
    pub compressibility: f64,
    pub is_compressibility_chosen: bool,
}

impl Barostat {
    /// The default number of steps between box updates.
    pub(crate) fn period(&self, dt: f64) -> u64 {
        (self.time / dt / if self.follows_strain { RESCALINGS_UNDER_STRAIN } else { RESCALINGS_PER_TIME })
            .round()
            .clamp(1.0, MAX_PERIOD) as u64
    }

    /// The same barostat, held at the pressures with which its ramp ends.
    pub(crate) fn at_final_pressure(self) -> Self {
        let pressures = self.target.pressures.map(|ramp| ramp.map(|[_, to]| [to; 2]));
        Self { target: PressureTarget { pressures, ..self.target }, ..self }
    }
}
