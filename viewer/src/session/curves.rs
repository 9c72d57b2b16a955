//! The measurements of a stored run, for the plots of its playback.

use std::path::Path;

use meniscus_engine::internal::CsvTable;

/// Long tables are thinned to about this many rows, which is several for each pixel of a plot.
const MAX_ROWS: usize = 2000;

/// One column of `thermo.csv` or `gauges.csv` against time.
pub struct Curve {
    pub name: String,
    pub is_gauge: bool,
    pub points: Vec<[f64; 2]>,
}

pub(super) fn read(run_folder: &Path) -> Vec<Curve> {
    let mut curves = Vec::new();
    for (file, is_gauge) in [("thermo.csv", false), ("gauges.csv", true)] {
        let table = CsvTable::read(&run_folder.join(file), MAX_ROWS).unwrap_or_default();
        let Some(time) = table.columns.iter().position(|name| name == "time") else { continue };
        curves.extend(table.value_columns_after(time).map(|column| {
            let points = table.curve(time, column).into_iter().map(|[time, value, _]| [time, value]);
            let points = points.filter(|point| point[1].is_finite()).collect();
            Curve { name: table.columns[column].clone(), is_gauge, points }
        }));
    }
    curves
}
