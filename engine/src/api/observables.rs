//! What is measured of the whole system at one step.

/// One row of `thermo.csv`, and of `gauges.csv`. Energies are totals over all particles.
///
/// ```
/// # use meniscus_engine::*;
/// let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
/// let row = simulation.measure()?;
/// println!("{} ps: {} kJ/mol", row.time(), row.kinetic() + row.potential());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Observables {
    pub(crate) step: u64,
    pub(crate) time: f64,
    pub(crate) columns: Vec<(&'static str, Option<f64>)>,
    pub(crate) gauges: Vec<(String, f64)>,
    pub(crate) energies: Vec<(&'static str, f64)>,
    pub(crate) pressure_tensor: Option<[f64; 6]>,
}

impl Observables {
    /// Steps since the start, those of minimizations included.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.measure()?;
    /// assert_eq!(row.step(), 0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Simulated time. It does not advance during a minimization.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.measure()?;
    /// assert_eq!(row.time(), 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The kinetic energy, drift included.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.measure()?;
    /// assert!(row.kinetic() > 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn kinetic(&self) -> f64 {
        self.column("kinetic").expect("every solver measures it")
    }

    /// The energy of gravity and, for molecules, of pairs, tail corrections, bonds, charges and walls.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.measure()?;
    /// let per_atom = row.potential() / 864.0;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn potential(&self) -> f64 {
        self.column("potential").expect("every solver measures it")
    }

    /// Any other column of `thermo.csv` but `stage`, such as `temperature`, or `None` if this scene has no
    /// such value.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.measure()?;
    /// assert!(row.column("pressure").is_some() && row.column("outflow").is_none());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn column(&self, name: &str) -> Option<f64> {
        self.columns.iter().find(|column| column.0 == name)?.1
    }

    /// A column of `gauges.csv`, such as `H2` or `probe.x`.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("pool")?, &Options::default())?.measure()?;
    /// let depth = row.gauge("corner").unwrap(); // in the built-in pool
    /// assert!((depth - 0.25).abs() < 0.01);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gauge(&self, name: &str) -> Option<f64> {
        self.gauges.iter().find(|gauge| gauge.0 == name).map(|gauge| gauge.1)
    }

    /// The names of the columns that have a value, and the names of the gauges.
    #[doc(hidden)]
    pub fn names(&self) -> [Vec<&str>; 2] {
        let columns = self.columns.iter().filter(|column| column.1.is_some()).map(|column| column.0);
        [columns.collect(), self.gauges.iter().map(|gauge| &*gauge.0).collect()]
    }

    /// The pressure tensor, as xx, yy, zz, xy, xz, yz. It is `None` for a fluid scene, and for a box that
    /// has no size.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let row = Simulation::new(&Scene::builtin("argon")?, &Options::default())?.measure()?;
    /// let [xx, yy, zz, ..] = row.pressure_tensor().unwrap();
    /// assert!(((xx + yy + zz) / 3.0 - row.column("pressure").unwrap()).abs() < 1e-6);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pressure_tensor(&self) -> Option<[f64; 6]> {
        self.pressure_tensor
    }

    /// The parts of [`Self::potential`] that a molecular system has, by name: `bond`, `angle`,
    /// `urey_bradley`, `proper`, `improper`, `cmap`, `lj_14`, `coulomb_14`, `lj`, `coulomb`,
    /// `many_body`, `dispersion_correction`, `restraint` and `external`. A fluid has none.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// for (name, energy) in simulation.measure()?.energies() {
    ///     println!("{name}: {energy} kJ/mol");
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub fn energies(&self) -> &[(&'static str, f64)] {
        &self.energies
    }

    /// One of [`Self::energies`], or `None` if the system has no such term.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// let row = simulation.measure()?;
    /// assert!(row.energy("lj") < Some(0.0) && row.energy("coulomb").is_none());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn energy(&self, term: &str) -> Option<f64> {
        self.energies.iter().find(|(name, _)| *name == term).map(|&(_, energy)| energy)
    }
}
