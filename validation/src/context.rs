//! What a check works with: starting scenes, sampling them, and recording comparisons and plots.

use meniscus_engine::internal::AnalysisResults;
use meniscus_engine::{Observables, Options, Scene, Simulation};
use meniscus_runner::{Plot, PlotCurve};

use crate::Result;
use crate::fitting::{mean, mean_and_variance};
use crate::results::Comparison;

pub(crate) struct CheckContext<'a> {
    options: Options,
    /// From `--set`. They are applied after a check's own overrides.
    user_overrides: &'a [(String, String)],
    pub comparisons: Vec<Comparison>,
    pub plots: Vec<Plot>,
}

impl<'a> CheckContext<'a> {
    pub(crate) fn new(options: Options, user_overrides: &'a [(String, String)]) -> Self {
        Self { options, user_overrides, comparisons: Vec::new(), plots: Vec::new() }
    }

    /// Starts a built-in scene, with overrides as `key=value`.
    pub(crate) fn start(&self, name: &str, overrides: &[&str]) -> Result<Simulation> {
        self.start_scene(Scene::builtin(name)?, overrides)
    }

    /// Starts an SPH scene in a box with free-slip walls, whose one stage outlasts any check.
    /// The overrides add the fluid and everything else.
    pub(crate) fn tank(&self, size: &str, spacing: f64, overrides: &[&str]) -> Result<Simulation> {
        let text = format!(
            "box = {{ size = {size}, boundary = 'slip_wall' }}\nfluid.spacing = {spacing:?}\nstage = [{{ duration = 1000 }}]"
        );
        self.start_scene(Scene::parse(&text)?, overrides)
    }

    /// Starts a scene from its text, with one stage that outlasts any check.
    pub(crate) fn start_text(&self, text: &str) -> Result<Simulation> {
        self.start_scene(endless_scene(text)?, &[])
    }

    pub(crate) fn start_scene(&self, mut scene: Scene, overrides: &[&str]) -> Result<Simulation> {
        let check_overrides =
            overrides.iter().map(|text| text.split_once('=').expect("an override has a value"));
        check_overrides
            .chain(self.user_overrides.iter().map(|(key, value)| (&**key, &**value)))
            .try_for_each(|(key, value)| scene.set(key, value))?;
        Simulation::new(&scene, &self.options)
    }

    pub(crate) fn compare(&mut self, what: impl Into<String>, measured: f64, expected: f64, tolerance: f64) {
        self.comparisons.push(Comparison { quantity: what.into(), measured, expected, tolerance });
    }

    /// Compares with a tolerance that is a share of the expected value.
    pub(crate) fn compare_relative(
        &mut self,
        what: impl Into<String>,
        measured: f64,
        expected: f64,
        share: f64,
    ) {
        self.compare(what, measured, expected, share * expected.abs());
    }

    /// Adds a plot of the measured curve, over the expected one unless that is empty.
    pub(crate) fn plot(&mut self, title: &str, labels: [&str; 2], measured: Points, expected: Points) {
        let curves = [("expected", expected), ("measured", measured)]
            .into_iter()
            .filter(|analysis_curve| !analysis_curve.1.is_empty());
        self.plots.push(Plot {
            title: title.into(),
            x_label: labels[0].into(),
            y_label: labels[1].into(),
            curves: curves
                .map(|(name, points)| PlotCurve {
                    label: name.into(),
                    points: points.into_iter().map(|(x, y)| [x, y, 0.0]).collect(),
                })
                .collect(),
            is_logarithmic: false,
        });
    }
}

/// A scene from its text, with one stage that outlasts any check.
pub(crate) fn endless_scene(text: &str) -> Result<Scene> {
    Scene::parse(&format!("stage = [{{ duration = 1000 }}]\n{text}"))
}

pub(crate) type Points = Vec<(f64, f64)>;

/// Evaluates a function at the x values of `points`.
pub(crate) fn evaluate_at(points: &Points, function: impl Fn(f64) -> f64) -> Points {
    points.iter().map(|point| (point.0, function(point.0))).collect()
}

/// The value of a thermo column or a gauge. A missing one is NaN, which fails its comparison.
pub(crate) fn value(row: &Observables, name: &str) -> f64 {
    row.column(name).or(row.gauge(name)).unwrap_or(f64::NAN)
}

/// The mean of an analysis result. A missing one is NaN, which fails its comparison.
pub(crate) fn analysis_value(results: &AnalysisResults, name: &str) -> f64 {
    results.values.iter().find(|value| value.0 == name).map_or(f64::NAN, |value| value.2.mean)
}

/// The first two columns of an analysis table.
pub(crate) fn analysis_curve(results: &AnalysisResults, name: &str) -> Points {
    let rows = results.tables.iter().filter(|table| table.name == name).flat_map(|table| &table.rows);
    rows.filter_map(|row| row[0].zip(row[1])).collect()
}

/// Skips `first` steps, and then measures after each `every` steps to the end of the scene.
pub(crate) fn rows(simulation: &mut Simulation, first: u64, every: u64) -> Result<Vec<Observables>> {
    let mut rows = Vec::new();
    simulation.advance(first)?;
    while simulation.advance(every)? > 0 {
        rows.push(simulation.measure()?);
    }
    Ok(rows)
}

/// Measures now, and after every step until the time `end`. Each row comes with its time.
pub(crate) fn rows_until(simulation: &mut Simulation, end: f64) -> Result<Vec<(f64, Observables)>> {
    let mut rows = vec![(simulation.time(), simulation.measure()?)];
    while simulation.time() < end {
        simulation.advance(1)?;
        rows.push((simulation.time(), simulation.measure()?));
    }
    Ok(rows)
}

/// Measurements at equal intervals.
pub(crate) struct Series(Vec<(f64, Observables)>);

impl Series {
    /// Advances to `start`, and measures `count` times from there to `end`.
    pub(crate) fn record(simulation: &mut Simulation, [start, end]: [f64; 2], count: u32) -> Result<Self> {
        simulation.advance_to(start)?;
        sample_every(simulation, (end - start) / f64::from(count), end, Simulation::measure).map(Self)
    }

    pub(crate) fn points(&self, name: &str) -> Points {
        self.0.iter().map(|(time, row)| (*time, value(row, name))).collect()
    }

    pub(crate) fn mean(&self, name: &str) -> f64 {
        mean(self.0.iter().map(|row| value(&row.1, name)))
    }

    /// The standard deviation, over the mean.
    pub(crate) fn unsteadiness(&self, name: &str) -> f64 {
        let (mean, variance) = mean_and_variance(self.0.iter().map(|row| value(&row.1, name)));
        variance.sqrt() / mean.abs()
    }
}

/// Calls `sample` at each multiple of `every` from now until `end`. Each result comes with the actual time.
pub(crate) fn sample_every<T>(
    simulation: &mut Simulation,
    every: f64,
    end: f64,
    mut sample: impl FnMut(&mut Simulation) -> Result<T>,
) -> Result<Vec<(f64, T)>> {
    let first = (simulation.time() / every + 1e-6).floor() as u64 + 1;
    let sample_at = |k: u64| {
        simulation.advance_to(k as f64 * every).and_then(|_| Ok((simulation.time(), sample(simulation)?)))
    };
    (first..=(end / every + 1e-6) as u64).map(sample_at).collect()
}
