//! The settings of a stage's barostat. `cell_rescaling.rs` applies them.

/// The number of box updates per coupling time. Euler integration then widens the variance of the volume by
/// about 1%.
const RESCALINGS_PER_TIME: f64 = 100.0;
/// The most steps between box updates. An update costs a measurement and a neighbor-list rebuild.
const MAX_PERIOD: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct Barostat {
    /// For each axis, the target at the start and at the end of the stage. An axis without one keeps its
    /// length.
    pub pressures: [Option<[f64; 2]>; 3],
    /// How many of the first axes scale together, following their mean pressure: all for isotropic coupling,
    /// x and y for semi-isotropic coupling, and otherwise none.
    pub coupled_axes: usize,
    /// The coupling time.
    pub time: f64,
    /// Unless the scene sets it, this is only a first guess: see `compressibility.rs`.
    pub compressibility: f64,
    pub is_compressibility_chosen: bool,
}

impl Barostat {
    /// The default number of steps between box updates.
    pub(crate) fn period(&self, dt: f64) -> u64 {
        (self.time / dt / RESCALINGS_PER_TIME).round().clamp(1.0, MAX_PERIOD) as u64
    }

    /// The same barostat, held at the pressures with which its ramp ends.
    pub(crate) fn at_final_pressure(self) -> Self {
        Self { pressures: self.pressures.map(|ramp| ramp.map(|[_, to]| [to; 2])), ..self }
    }
}
