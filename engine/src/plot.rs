//! Draws curves as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::words::significant;

/// Okabe and Ito's colours, which stay apart for the colour-blind.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
const SIZE: (u32, u32) = (520, 360);

/// A name for the legend, and points.
pub type Curve = (String, Vec<(f64, f64)>);

/// Curves over two logarithmic axes.
#[allow(missing_docs)]
pub struct Plot {
    pub title: String,
    pub labels: [String; 2],
    pub curves: Vec<Curve>,
}

/// The plots side by side.
pub fn svg(plots: &[Plot]) -> String {
    let mut text = String::new();
    let page = SVGBackend::with_string(&mut text, (SIZE.0 * plots.len() as u32, SIZE.1)).into_drawing_area();
    let mut panels = page.split_evenly((1, plots.len())).into_iter().zip(plots);
    let drawn = page.fill(&WHITE).and_then(|()| panels.try_for_each(|(panel, plot)| plot.draw(&panel)));
    drawn.and_then(|()| page.present()).expect("writing to a string cannot fail");
    drop((page, panels));
    text
}

impl Plot {
    fn draw(
        &self,
        panel: &DrawingArea<SVGBackend, Shift>,
    ) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let decades = |of: fn(&(f64, f64)) -> f64| {
            let values = || self.curves.iter().flat_map(|curve| &curve.1).map(|point| of(point).log10());
            let [low, high] = [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(0.0));
            (10f64.powf(low.floor())..10f64.powf(high.floor() + 1.0)).log_scale()
        };
        let mut chart = ChartBuilder::on(panel)
            .caption(&self.title, ("sans-serif", 20))
            .margin(8)
            .margin_right(28)
            .x_label_area_size(42)
            .y_label_area_size(58)
            .build_cartesian_2d(decades(|point| point.0), decades(|point| point.1))?;
        let number = |value: &f64| significant(*value, 3);
        chart
            .configure_mesh()
            .label_style(("sans-serif", 15))
            .light_line_style(BLACK.mix(0.05))
            .x_desc(&self.labels[0])
            .y_desc(&self.labels[1])
            .x_label_formatter(&number)
            .y_label_formatter(&number)
            .draw()?;
        for ((name, points), &colour) in self.curves.iter().zip(COLOURS.iter().cycle()) {
            let line = LineSeries::new(points.iter().copied(), colour.stroke_width(2).filled()).point_size(3);
            let sample = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2));
            chart.draw_series(line)?.label(name).legend(sample);
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 15));
        legend.background_style(WHITE.mix(0.8)).draw()
    }
}
