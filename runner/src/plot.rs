//! Draws line plots as SVG.

use std::ops::Range;

use glam::DVec2;
use meniscus_engine::internal::significant;
use plotters::coord::Shift;
use plotters::prelude::*;

/// The first seven are from the Okabe–Ito palette, which color-blind readers can tell apart. The rest, from
/// Paul Tol's muted palette, are for plots of many energy terms.
const COLORS: [RGBColor; 12] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(153, 153, 51),
    RGBColor(136, 34, 85),
    RGBColor(51, 34, 136),
    RGBColor(68, 170, 153),
    RGBColor(221, 204, 119),
];
/// `plotters` rounds to whole pixels, so plots are drawn at twice the size at which a page shows them.
const SIZE: (u32, u32) = (900, 600);
const FONT: (&str, u32) = ("sans-serif", 36);
/// Curves with more points than this get no markers and no error bars.
const MAX_MARKERS: usize = 40;

pub struct PlotCurve {
    /// The legend entry. A curve with an empty label has none.
    pub label: String,
    /// Each is `[x, y, error of y]`.
    pub points: Vec<[f64; 3]>,
}

pub struct Plot {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    pub curves: Vec<PlotCurve>,
    /// Whether both axes are logarithmic.
    pub is_logarithmic: bool,
}

/// Draws the plots side by side in one SVG image.
pub fn svg(plots: &[Plot]) -> String {
    let mut text = String::new();
    let page = SVGBackend::with_string(&mut text, (SIZE.0 * plots.len() as u32, SIZE.1)).into_drawing_area();
    let mut panels = page.split_evenly((1, plots.len())).into_iter().zip(plots);
    let drawn = page.fill(&WHITE).and_then(|()| panels.try_for_each(|(panel, plot)| plot.draw(&panel)));
    drawn.and_then(|()| page.present()).expect("writing to a string cannot fail");
    drop((page, panels));
    text
}

/// An axis range that covers the values with a margin, and is wide enough for distinct tick labels.
fn range(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) =
        values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let margin = if high - low > 1e-30 {
        (0.04 * (high - low)).max(2e-5 * high.abs())
    } else {
        (0.01 * high.abs()).max(f64::from(high.abs() < 1e-30))
    };
    low - margin..high + margin
}

/// The legend position that hides the least length of curve. The legend is taken to be a third of the plot's
/// width and a quarter of its height.
fn legend_position(curves: &[Vec<[f64; 3]>], ranges: [&Range<f64>; 2]) -> SeriesLabelPosition {
    use SeriesLabelPosition::{LowerLeft, LowerMiddle, LowerRight, UpperLeft, UpperMiddle, UpperRight};
    const PIECES: u32 = 16;
    let fraction = |point: [f64; 3]| {
        DVec2::from(
            [0, 1].map(|axis| (point[axis] - ranges[axis].start) / (ranges[axis].end - ranges[axis].start)),
        )
    };
    let hidden = |middle: DVec2| {
        let pieces = curves.iter().flat_map(|points| points.windows(2)).flat_map(|ends| {
            let [a, b] = [ends[0], ends[1]].map(fraction);
            (0..=PIECES).map(move |piece| (a.lerp(b, f64::from(piece) / f64::from(PIECES)), a.distance(b)))
        });
        let is_under = |position: DVec2| (position - middle).abs().cmplt(DVec2::new(0.17, 0.13)).all();
        pieces.filter(|piece| is_under(piece.0)).map(|piece| piece.1).sum::<f64>()
    };
    let positions = [
        (UpperRight, [0.83, 0.87]),
        (UpperLeft, [0.17, 0.87]),
        (LowerRight, [0.83, 0.13]),
        (LowerLeft, [0.17, 0.13]),
        (UpperMiddle, [0.5, 0.87]),
        (LowerMiddle, [0.5, 0.13]),
    ];
    let scored = positions.map(|(position, middle)| (position, hidden(middle.into())));
    scored.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(UpperRight, |best| best.0)
}

impl Plot {
    fn draw(
        &self,
        panel: &DrawingArea<SVGBackend, Shift>,
    ) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let position = |&[x, y, error]: &[f64; 3]| {
            let point = if self.is_logarithmic {
                [x.log10(), y.log10(), 0.0]
            } else {
                [x, y, if error < 1e100 { error } else { 0.0 }]
            };
            Some(point).filter(|point| point.iter().all(|value| value.abs() < 1e100))
        };
        let curves: Vec<Vec<_>> =
            self.curves.iter().map(|curve| curve.points.iter().filter_map(position).collect()).collect();
        let ends = |points: &Vec<[f64; 3]>| {
            let bar = f64::from(points.len() <= MAX_MARKERS);
            points
                .iter()
                .flat_map(|point| [point[1] - bar * point[2], point[1] + bar * point[2]])
                .collect::<Vec<_>>()
        };
        let decades = |range: Range<f64>| {
            if self.is_logarithmic { range.start.floor()..range.end.ceil() } else { range }
        };
        let [xs, ys] =
            [range(curves.iter().flatten().map(|point| point[0])), range(curves.iter().flat_map(ends))]
                .map(decades);
        let tick_count =
            |range: &Range<f64>| if self.is_logarithmic { (range.end - range.start) as usize + 1 } else { 6 };
        let number =
            |value: &f64| significant(if self.is_logarithmic { 10f64.powf(*value) } else { *value }, 7);
        // A tick that should be at 0 may be off by a rounding error.
        let label = |range: &Range<f64>, value: &f64| {
            number(if value.abs() < 1e-9 * (range.end - range.start) { &0.0 } else { value })
        };
        let digits = significant(
            ys.end.abs().max(ys.start.abs()),
            2 + (ys.end.abs() / (ys.end - ys.start)).log10().max(0.0) as usize,
        )
        .len();
        let mut chart = ChartBuilder::on(panel)
            .caption(&self.title, (FONT.0, 42))
            .margin(12)
            .margin_right(60)
            .x_label_area_size(90)
            .y_label_area_size(if self.y_label.is_empty() { 50 } else { 90 } + 17 * digits.max(4) as u32)
            .build_cartesian_2d(xs.clone(), ys.clone())?;
        let mut axes = chart.configure_mesh();
        axes.label_style(FONT)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.12))
            .x_labels(tick_count(&xs))
            .y_labels(tick_count(&ys));
        axes.x_desc(&self.x_label).y_desc(&self.y_label);
        axes.x_label_formatter(&|value| label(&xs, value))
            .y_label_formatter(&|value| label(&ys, value))
            .draw()?;
        for ((curve, points), color) in self.curves.iter().zip(&curves).zip(COLORS.iter().cycle()) {
            let stroke = color.stroke_width(3);
            let marked = if points.len() <= MAX_MARKERS { &points[..] } else { &[] };
            chart.draw_series(
                marked
                    .iter()
                    .map(|&[x, y, error]| PathElement::new([(x, y - error), (x, y + error)], stroke)),
            )?;
            chart.draw_series(marked.iter().map(|&[x, y, _]| Circle::new((x, y), 6, color.filled())))?;
            let line = chart.draw_series(LineSeries::new(points.iter().map(|&[x, y, _]| (x, y)), stroke))?;
            if !curve.label.is_empty() {
                line.label(&curve.label)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 22, y)], stroke));
            }
        }
        if self.curves.iter().all(|curve| curve.label.is_empty()) {
            return Ok(());
        }
        let mut legend = chart.configure_series_labels();
        legend.position(legend_position(&curves, [&xs, &ys]));
        legend.label_font((FONT.0, 32)).background_style(WHITE.mix(0.7)).draw()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_legend_avoids_the_curves() {
        let position = |points: &[[f64; 2]]| {
            legend_position(&[points.iter().map(|&[x, y]| [x, y, 0.0]).collect()], [&(0.0..1.0); 2])
        };
        assert!(matches!(position(&[[0.0, 1.0], [1.0, 0.0]]), SeriesLabelPosition::UpperRight));
        assert!(matches!(position(&[[0.0, 0.0], [1.0, 1.0]]), SeriesLabelPosition::UpperLeft));
        assert!(matches!(position(&[[0.0, 0.0], [0.1, 0.9], [1.0, 1.0]]), SeriesLabelPosition::LowerRight));
    }
}
