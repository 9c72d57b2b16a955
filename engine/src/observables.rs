//! What is measured of the whole system at one step.

/// One row of `thermo.csv`, and of `gauges.csv`. Energies are totals over all particles.
#[derive(Clone, Debug, PartialEq)]
pub struct Observables {
    pub(crate) step: u64,
    pub(crate) time: f64,
    pub(crate) columns: Vec<(&'static str, Option<f64>)>,
    pub(crate) gauges: Vec<(String, f64)>,
    pub(crate) pressure_tensor: Option<[f64; 6]>,
}

impl Observables {
    /// Steps since the start, those of minimisations included.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Simulated time. None passes in a minimisation.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The kinetic energy, drift included.
    pub fn kinetic(&self) -> f64 {
        self.column("kinetic").expect("every solver measures it")
    }

    /// The energy of gravity and, for molecules, of pairs, tail corrections and walls.
    pub fn potential(&self) -> f64 {
        self.column("potential").expect("every solver measures it")
    }

    /// Any other column of `thermo.csv`, such as `temperature`, or `None` if this scene has no such value.
    pub fn column(&self, name: &str) -> Option<f64> {
        self.columns.iter().find(|column| column.0 == name)?.1
    }

    /// A column of `gauges.csv`, such as `H2` or `probe.x`.
    pub fn gauge(&self, name: &str) -> Option<f64> {
        self.gauges.iter().find(|gauge| gauge.0 == name).map(|gauge| gauge.1)
    }

    /// Internal: the names of the columns that have a value, and of the gauges.
    #[doc(hidden)]
    pub fn names(&self) -> [Vec<&str>; 2] {
        let columns = self.columns.iter().filter(|column| column.1.is_some()).map(|column| column.0);
        [columns.collect(), self.gauges.iter().map(|gauge| &*gauge.0).collect()]
    }

    /// Of molecules in a box that has a size: xx, yy, zz, xy, xz, yz.
    pub fn pressure_tensor(&self) -> Option<[f64; 6]> {
        self.pressure_tensor
    }
}
