//! The report's curves of stress against strain, and of an indenter's load against its travel.

use meniscus_engine::internal::CsvTable;

use crate::plot::{Plot, PlotCurve};

const GIGAPASCALS_PER_BAR: f64 = 1e-4;
const NANONEWTONS_PER_FORCE_UNIT: f64 = 1.660_539e-3;

/// One plot for each strained component and for the indenter, in the units that the field publishes.
pub(super) fn plots(gauges: &CsvTable, is_physical: bool) -> Vec<Plot> {
    let plot = |(x, name): (usize, &String)| {
        let (partner, title, x_label, unit, scale) = match name.split_once('.')? {
            ("strain", part) => (
                format!("stress.{part}"),
                format!("stress {part}"),
                format!("strain {part}"),
                "GPa",
                GIGAPASCALS_PER_BAR,
            ),
            ("indenter", "travel") => {
                let x_label = if is_physical { "indenter's travel (nm)" } else { "indenter's travel" };
                ("indenter.force".into(), "load".into(), x_label.into(), "nN", NANONEWTONS_PER_FORCE_UNIT)
            }
            _ => return None,
        };
        let y = gauges.columns.iter().position(|column| *column == partner)?;
        let (title, scale) = if is_physical { (format!("{title} ({unit})"), scale) } else { (title, 1.0) };
        let points = gauges.curve(x, y).into_iter().map(|[x, y, _]| [x, y * scale, 0.0]).collect();
        let curves = vec![PlotCurve { label: String::new(), points }];
        gauges.varies(x).then(|| Plot {
            title,
            x_label,
            y_label: String::new(),
            curves,
            is_logarithmic: false,
        })
    };
    gauges.columns.iter().enumerate().filter_map(plot).collect()
}
