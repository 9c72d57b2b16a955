//! What a check works with: a way to start scenes, and a place for what it finds.

use meniscus_engine::internal::{Plot, Results};
use meniscus_engine::{Observables, Options, Scene, Simulation};

use crate::Result;
use crate::verdict::Finding;

pub(crate) struct Trial<'a> {
    options: Options,
    changes: &'a [(String, String)],
    pub findings: Vec<Finding>,
    pub plots: Vec<Plot>,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(options: Options, changes: &'a [(String, String)]) -> Self {
        Self { options, changes, findings: Vec::new(), plots: Vec::new() }
    }

    /// A built-in scene, with overrides as `key=value`.
    pub(crate) fn start(&self, name: &str, overrides: &[&str]) -> Result<Simulation> {
        self.launch(Scene::builtin(name)?, overrides)
    }

    /// Water at a spacing, in a box with slip walls, for longer than any check. Overrides say the rest.
    pub(crate) fn tank(&self, size: &str, spacing: f64, overrides: &[&str]) -> Result<Simulation> {
        let text = format!(
            "box = {{ size = {size}, boundary = 'slip_wall' }}\nfluid.spacing = {spacing:?}\nstage = [{{ duration = 1000 }}]"
        );
        self.launch(Scene::parse(&text)?, overrides)
    }

    pub(crate) fn launch(&self, mut scene: Scene, overrides: &[&str]) -> Result<Simulation> {
        let own = overrides.iter().map(|text| text.split_once('=').expect("an override has a value"));
        own.chain(self.changes.iter().map(|(key, value)| (&**key, &**value)))
            .try_for_each(|(key, value)| scene.set(key, value))?;
        Simulation::new(&scene, &self.options)
    }

    pub(crate) fn compare(&mut self, what: impl Into<String>, measured: f64, expected: f64, tolerance: f64) {
        self.findings.push(Finding { what: what.into(), measured, expected, tolerance });
    }

    /// What was measured, over what it should be if that is a curve too.
    pub(crate) fn plot(&mut self, title: &str, labels: [&str; 2], measured: Points, expected: Points) {
        let curves =
            [("expected", expected), ("measured", measured)].into_iter().filter(|curve| !curve.1.is_empty());
        self.plots.push(Plot {
            title: title.into(),
            labels: labels.map(String::from),
            curves: curves
                .map(|(name, points)| (name.into(), points.into_iter().map(|(x, y)| [x, y, 0.0]).collect()))
                .collect(),
            is_logarithmic: false,
        });
    }
}

pub(crate) type Points = Vec<(f64, f64)>;

/// A function at the places of some points.
pub(crate) fn along(points: &Points, function: impl Fn(f64) -> f64) -> Points {
    points.iter().map(|point| (point.0, function(point.0))).collect()
}

/// A column or a gauge. One that is not there is NaN, which fails its comparison.
pub(crate) fn value(row: &Observables, name: &str) -> f64 {
    row.column(name).or(row.gauge(name)).unwrap_or(f64::NAN)
}

/// The same for the result of an analysis.
pub(crate) fn result(results: &Results, name: &str) -> f64 {
    results.values.iter().find(|value| value.0 == name).map_or(f64::NAN, |value| value.2.mean)
}

/// The first two columns of an analysis's table.
pub(crate) fn curve(results: &Results, name: &str) -> Points {
    let rows = results.tables.iter().filter(|table| table.name == name).flat_map(|table| &table.rows);
    rows.filter_map(|row| row[0].zip(row[1])).collect()
}

/// After the first steps, a row at each `every` to the end of the scene.
pub(crate) fn rows(simulation: &mut Simulation, first: u64, every: u64) -> Result<Vec<Observables>> {
    let mut rows = Vec::new();
    simulation.advance(first)?;
    while simulation.advance(every)? > 0 {
        rows.push(simulation.measure()?);
    }
    Ok(rows)
}

/// What `look` sees at each multiple of `every` from now until `end`, with the true time.
pub(crate) fn watch<T>(
    simulation: &mut Simulation,
    every: f64,
    end: f64,
    mut look: impl FnMut(&mut Simulation) -> Result<T>,
) -> Result<Vec<(f64, T)>> {
    let first = (simulation.time() / every + 1e-6).floor() as u64 + 1;
    let see = |k: u64| {
        simulation.advance_to(k as f64 * every).and_then(|_| Ok((simulation.time(), look(simulation)?)))
    };
    (first..=(end / every + 1e-6) as u64).map(see).collect()
}
