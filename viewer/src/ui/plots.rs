//! Time plots of the latest measurements.

use std::collections::VecDeque;

use egui::Ui;
use egui_plot::{AxisHints, Corner, GridMark, Legend, Line, Plot};
use meniscus_engine::Observables;
use meniscus_engine::internal::significant;
use meniscus_engine::view::SceneInfo;

const ENERGIES: [&str; 3] = ["kinetic", "potential", "total"];

/// The name of the plotted thermo column or gauge. Empty for the energies.
#[derive(Default)]
pub(super) struct PlotChoice(String);

/// A few axis ticks, at multiples of 1, 2 or 5 times a power of ten.
fn round_marks((low, high): (f64, f64)) -> Vec<GridMark> {
    let least = (high - low) / 4.0;
    let decade = 10f64.powf(least.log10().floor());
    let step_size = [1.0, 2.0, 5.0].map(|factor| factor * decade).into_iter().find(|&step| step >= least);
    let step_size = step_size.unwrap_or(10.0 * decade);
    let values = (0..5).map(|k| ((low / step_size).ceil() + f64::from(k)) * step_size);
    values.filter(|&value| value <= high).map(|value| GridMark { value, step_size }).collect()
}

pub(super) fn show(
    ui: &mut Ui,
    choice: &mut PlotChoice,
    scene_info: &SceneInfo,
    history: &VecDeque<Observables>,
) -> Option<()> {
    // Wait for a second row: one alone gives the time axis no range.
    let [columns, gauges] = history.get(1)?.names();
    let own = columns.iter().copied().filter(|name| ["temperature", "pressure", "max_speed"].contains(name));
    let mut names: Vec<_> = own.chain(gauges.iter().filter_map(|gauge| gauge.split('.').next())).collect();
    names.dedup();
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = egui::vec2(2.0, 2.0);
        ui.selectable_value(&mut choice.0, String::new(), "energy");
        for name in names.into_iter().take(24) {
            ui.selectable_value(&mut choice.0, name.into(), name);
        }
    });
    let is_chosen = |name: &&str| match &*choice.0 {
        "" => ENERGIES.contains(name),
        chosen => name.split('.').next() == Some(chosen),
    };
    let all = columns.iter().copied().chain(gauges.iter().copied());
    let time_axis = AxisHints::new_x()
        .label_spacing(40.0..=41.0)
        .formatter(|mark, _| format!("{} {}", significant(mark.value, 5), scene_info.unit_names().time));
    Plot::new("plot")
        .x_grid_spacer(|grid| round_marks(grid.bounds))
        .height(150.0)
        .legend(
            Legend::default()
                .position(Corner::LeftTop)
                .background_alpha(0.5)
                .text_style(egui::TextStyle::Small),
        )
        .custom_x_axes(vec![time_axis])
        .y_grid_spacer(|grid| round_marks(grid.bounds))
        .y_axis_formatter(|mark, _| significant(mark.value, 4))
        .allow_drag(false)
        .allow_zoom(false)
        .allow_scroll(false)
        .allow_boxed_zoom(false)
        .show(ui, |plot| {
            for name in all.filter(is_chosen) {
                let points = history
                    .iter()
                    .filter_map(|row| Some([row.time(), row.gauge(name).or(row.column(name))?]));
                plot.line(Line::new(name, points.collect::<Vec<_>>()));
            }
        });
    None
}
