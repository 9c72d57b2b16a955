//! `meniscus render`: draws a scene or a run to an image or a movie.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use meniscus_engine::internal::{counted, significant};
use meniscus_viewer::{RenderJob, render_to_file};

use crate::arguments::CommonArguments;
use crate::{CommandResult, print_stderr};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scene file, a built-in scene, a run's folder, a trajectory or a structure file
    target: PathBuf,
    /// The file to write: .png, .gif, .mp4 if ffmpeg is installed, or numbered pictures such as frame-%04d.png
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Image size in pixels
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "1280x720", value_parser = size)]
    size: [u32; 2],
    /// Simulated time of the image [default: the end], or of a movie's first frame [default: 0]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Simulated time of a movie's last frame [default: the end]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Simulated time between a movie's frames [default: real time for a fluid]
    #[arg(long, value_name = "TIME")]
    every: Option<String>,
    /// Frames per second of a movie
    #[arg(long, value_name = "N", default_value = "25", value_parser = clap::value_parser!(u32).range(1..=120))]
    fps: u32,
    #[command(flatten)]
    common: CommonArguments,
}

fn size(text: &str) -> Result<[u32; 2], &'static str> {
    let edge = |edge: &str| edge.trim().parse().ok().filter(|edge| (16..=16_384).contains(edge));
    let edges =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([edge(width)?, edge(height)?]));
    edges.ok_or("write it as in 1280x720, with each from 16 to 16384")
}

pub fn render(arguments: &Arguments) -> CommandResult {
    let Arguments { out, size, at, until, every, fps, .. } = arguments;
    let job = RenderJob {
        out: out.clone(),
        force: arguments.force,
        size: *size,
        at: at.clone(),
        until: until.clone(),
        every: every.clone(),
        frames_per_second: *fps,
        shares_memory: true,
    };
    let style =
        ProgressStyle::with_template("{bar:30} {percent}%, {eta} left").expect("the template is valid");
    let bar = ProgressBar::new(1000).with_style(style);
    let open_target = arguments.common.open_target(&arguments.target);
    let done = render_to_file(&open_target, &job, &mut |progress, warnings| {
        warnings.iter().for_each(|warning| bar.suspend(|| print_stderr(format_args!("warning: {warning}"))));
        bar.set_position((progress.fraction_done * 1000.0) as u64)
    });
    bar.finish_and_clear();
    let done = done?;
    if done.drawn_fraction < 1.0 {
        print_stderr(format_args!(
            "note: there are too many particles to draw; 1 in {} is shown",
            significant(f64::from(done.drawn_fraction).recip(), 2)
        ));
    }
    Ok(format!(
        "Wrote {}: {}, up to time {}\n",
        out.display(),
        counted(done.frames, "frame"),
        significant(done.time, 4)
    ))
}
