//! Time plots: of the latest measurements of a simulation, or of all those of a run that is played back.

use egui::Ui;
use egui_plot::{AxisHints, Corner, GridMark, Legend, Line, Plot, VLine};
use meniscus_engine::internal::significant;
use meniscus_engine::view::SceneInfo;

use crate::session::SessionStatus;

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

/// The names of the thermo columns and of the gauges. `None` until there is something to plot.
fn names(status: &SessionStatus) -> Option<[Vec<&str>; 2]> {
    if status.stored_curves.is_empty() {
        // Wait for a second row: one alone gives the time axis no range.
        return Some(status.history.get(1)?.names());
    }
    Some([false, true].map(|is_gauge| {
        let curves = status.stored_curves.iter().filter(|curve| curve.is_gauge == is_gauge);
        curves.map(|curve| &*curve.name).collect()
    }))
}

fn points(status: &SessionStatus, name: &str) -> Vec<[f64; 2]> {
    match status.stored_curves.iter().rfind(|curve| curve.name == name) {
        Some(curve) => curve.points.clone(),
        None => {
            let rows = status.history.iter();
            rows.filter_map(|row| Some([row.time(), row.gauge(name).or(row.column(name))?])).collect()
        }
    }
}

pub(super) fn show(
    ui: &mut Ui,
    choice: &mut PlotChoice,
    scene_info: &SceneInfo,
    status: &SessionStatus,
) -> Option<()> {
    let [columns, gauges] = names(status)?;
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
                plot.line(Line::new(name, points(status, name)));
            }
            if status.playback.is_some() {
                plot.vline(VLine::new("", status.time).color(egui::Color32::from_gray(220)));
            }
        });
    None
}
