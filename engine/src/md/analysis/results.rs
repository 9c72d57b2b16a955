//! Turns the samples of a stage's analyses into values and tables, in the units of `thermo.csv`.

use super::{Analysis, CLUSTER_SIZES, Contact, Record, Subject};
use crate::md::solver::MdSolver;
use crate::solver::Solver;
use crate::statistics::{Estimate, Results, Table};
use crate::units::Units;

/// A row for each estimate, after its place along the first column.
fn table(
    name: &'static str,
    columns: &'static [&'static str],
    place: impl Fn(f64) -> f64,
    estimates: &[Estimate],
) -> Table {
    let row =
        |(k, estimate): (u32, &Estimate)| vec![Some(place(k.into())), Some(estimate.mean), estimate.error];
    Table { name, columns, rows: (0..).zip(estimates).map(row).collect() }
}

impl Subject {
    pub(crate) const NAMES: [&str; 9] = [
        "rdf",
        "diffusion",
        "pressure_tensor",
        "surface_tension",
        "viscosity",
        "profile",
        "clusters",
        "gyration",
        "contact_angle",
    ];

    fn name(&self) -> &'static str {
        Self::NAMES[match self {
            Self::Rdf { .. } => 0,
            Self::Diffusion { .. } => 1,
            Self::PressureTensor => 2,
            Self::SurfaceTension { .. } => 3,
            Self::Viscosity { .. } => 4,
            Self::Profile(_) => 5,
            Self::Clusters { .. } => 6,
            Self::Gyration => 7,
            Self::ContactAngle(_) => 8,
        }]
    }
}

impl MdSolver {
    pub(in crate::md) fn analyse(&self, stage: usize) -> Results {
        let (mut results, own) = (Results::default(), &self.model.stages[stage]);
        for (index, analysis) in own.analyses.iter().enumerate() {
            match self.records.0.get(stage).and_then(|records| records.get(index)) {
                Some(record) if record.blocks.samples > 0 => {
                    self.conclude(analysis, own.dt(), record, &mut results)
                }
                _ if self.is_finished() => results.warnings.push(format!(
                    "{} was too short for a sample of `{}`: lengthen it, or shorten `every` or `window`",
                    own.label,
                    analysis.subject.name()
                )),
                _ => {}
            }
        }
        results
    }

    fn conclude(&self, analysis: &Analysis, dt: f64, record: &Record, results: &mut Results) {
        let Record { blocks, history, .. } = record;
        let (domain, units, interval) = (&record.domain(self), self.model.units, analysis.every as f64 * dt);
        let unit = |in_two: &'static str, in_three: &'static str| match (units, domain.dimensions) {
            (Units::Reduced, _) => "",
            (_, 2) => in_two,
            _ => in_three,
        };
        match analysis.subject {
            Subject::Rdf { partners, range, bins } => {
                let count = |set: u64| {
                    (0..)
                        .zip(&self.census.counts)
                        .map(|(k, count)| (set >> k & 1) * (count[0] + count[1]))
                        .sum::<u64>() as f64
                };
                let (width, pairs) = (
                    range / bins as f64,
                    count(analysis.species) * count(partners) - count(analysis.species & partners),
                );
                let shell =
                    |bin: usize| domain.ball((bin + 1) as f64 * width) - domain.ball(bin as f64 * width);
                let rdf = |counts: &[f64]| {
                    (0..bins)
                        .map(|bin| counts[bin] * domain.volume() / shell(bin) / pairs.max(1.0))
                        .collect::<Vec<_>>()
                };
                let peak = |counts: &[f64]| {
                    let g = rdf(counts);
                    let top = (0..bins).max_by(|&a, &b| g[a].total_cmp(&g[b])).unwrap_or(0);
                    // The top of the parabola through the highest bin and its neighbors.
                    let (before, after) = (g[top.saturating_sub(1)], g[(top + 1).min(bins - 1)]);
                    let shift = (after - before) / (2.0 * (2.0 * g[top] - before - after)).max(1e-12);
                    vec![(top as f64 + 0.5 + shift) * width, g[top] + (after - before) * shift / 4.0]
                };
                let found = blocks.estimate(peak);
                results.values.extend([
                    ("rdf_peak_position", unit("nm", "nm"), found[0]),
                    ("rdf_peak_height", "", found[1]),
                ]);
                results.tables.push(table(
                    "rdf",
                    &["r", "g", "error"],
                    |bin| (bin + 0.5) * width,
                    &blocks.estimate(rdf),
                ));
            }
            Subject::Diffusion { lags } => {
                // The slope of a line through the last three quarters, which leaves out the ballistic start.
                let (first, middle) = (lags / 4, (lags / 4 + lags - 1) as f64 / 2.0);
                let moment = |of: &dyn Fn(usize) -> f64| {
                    (first..lags).map(|lag| (lag as f64 - middle) * of(lag)).sum::<f64>()
                };
                let scale = moment(&|lag| lag as f64) * interval * 2.0 * domain.dimensions as f64;
                let diffusion = blocks.estimate(|squares| vec![moment(&|lag| squares[lag]) / scale])[0];
                results.values.push(("diffusion", unit("nm²/ps", "nm²/ps"), diffusion));
                results.tables.push(table(
                    "msd",
                    &["time", "msd", "error"],
                    |lag| (lag + 1.0) * interval,
                    &blocks.estimates(),
                ));
            }
            Subject::PressureTensor => {
                let names = [
                    "pressure_xx",
                    "pressure_yy",
                    "pressure_zz",
                    "pressure_xy",
                    "pressure_xz",
                    "pressure_yz",
                ];
                let parts = names
                    .into_iter()
                    .zip(blocks.estimates())
                    .filter(|part| domain.dimensions == 3 || !part.0.ends_with('z'));
                results.values.extend(parts.map(|(name, estimate)| (name, unit("bar nm", "bar"), estimate)));
            }
            Subject::SurfaceTension { normal, interfaces } => {
                let tension = |p: &[f64]| {
                    let along = (p[..domain.dimensions].iter().sum::<f64>() - p[normal])
                        / (domain.dimensions - 1) as f64;
                    vec![(p[normal] - along) * domain.width(normal) / interfaces]
                };
                results.values.push((
                    "surface_tension",
                    unit("bar nm²", "bar nm"),
                    blocks.estimate(tension)[0],
                ));
            }
            Subject::Viscosity { lags } => {
                let integrals = blocks.estimate(|products| {
                    let energy = products[lags + 1] / units.temperature(1.0);
                    let scale = domain.volume() / energy * interval / units.pressure(1.0);
                    let parts = products[..=lags].windows(2).map(|pair| (pair[0] + pair[1]) / 2.0 * scale);
                    parts.scan(0.0, |sum, part| Some(*sum + part).inspect(|&next| *sum = next)).collect()
                });
                results.values.push(("viscosity", unit("bar nm ps", "bar ps"), integrals[lags - 1]));
                results.tables.push(table(
                    "viscosity",
                    &["time", "viscosity", "error"],
                    |lag| (lag + 1.0) * interval,
                    &integrals,
                ));
            }
            Subject::Profile(profile) => profile.stretched(&self.first_domain, domain).conclude(
                domain,
                blocks,
                unit("nm⁻²", "nm⁻³"),
                results,
            ),
            Subject::ContactAngle(_) => {
                let angle = blocks.estimate(|means| vec![Contact::angle(means)])[0];
                results.values.push(("contact_angle", "°", angle));
                results.warnings.extend((angle.mean == 0.0).then(|| {
                    "the contact angle is given as 0, since the liquid is a film, or too thin for a fit"
                        .into()
                }));
            }
            Subject::Gyration => {
                results.values.push((
                    "radius_of_gyration",
                    unit("nm", "nm"),
                    blocks.estimate(|squares| vec![squares[0].sqrt()])[0],
                ));
            }
            Subject::Clusters { .. } => {
                let found = blocks
                    .estimate(|counts| vec![counts[CLUSTER_SIZES], counts[..CLUSTER_SIZES].iter().sum()]);
                results.values.extend([("largest_cluster", "", found[0]), ("clusters", "", found[1])]);
                let mut sizes = table(
                    "cluster-sizes",
                    &["size", "clusters", "error"],
                    |k| k + 1.0,
                    &blocks.estimates()[..CLUSTER_SIZES],
                );
                sizes.rows.retain(|row| row[1] != Some(0.0));
                let rows = history.iter().map(|entry| entry.iter().copied().map(Some).collect()).collect();
                results.tables.extend([
                    sizes,
                    Table { name: "clusters", columns: &["time", "largest", "clusters"], rows },
                ]);
            }
        }
    }
}
