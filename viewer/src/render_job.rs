//! `meniscus render`: draws pictures and movies to a file, with no display.

use std::path::PathBuf;

use glam::UVec2;
use meniscus_engine::Error;
use meniscus_engine::internal::{parse_time, significant};
use meniscus_engine::view::{LiveSimulation, RenderFrame, RenderParticles, RenderRequest};

use crate::encode::{MediaFormat, Output};
use crate::graphics::Graphics;
use crate::offscreen::OffscreenRenderer;
use crate::source::{OpenTarget, ViewSource};

/// The default number of frames in a movie of a molecular simulation.
const MOLECULAR_FRAMES: f64 = 150.0;

/// The file to render. Times are the user's text, which may include a unit.
pub struct RenderJob {
    pub out: PathBuf,
    /// Whether an existing file may be replaced.
    pub force: bool,
    pub size: [u32; 2],
    /// The time of a picture, or of a movie's first frame.
    pub at: Option<String>,
    /// The time of a movie's last frame.
    pub until: Option<String>,
    /// The simulated time between a movie's frames.
    pub every: Option<String>,
    pub frames_per_second: u32,
    /// Whether to pass particles from CUDA to the renderer in shared GPU memory, where that is possible.
    pub shares_memory: bool,
}

#[derive(Clone, Copy, Default)]
pub struct RenderProgress {
    pub frames: u64,
    /// From 0 to 1.
    pub fraction_done: f64,
    pub time: f64,
    /// The fraction of the particles that is drawn.
    pub drawn_fraction: f32,
    /// Whether the particles reached the renderer through shared GPU memory.
    pub is_shared: bool,
}

/// The times of the frames to render: the first, the interval, and the last if it is known.
struct FrameTimes {
    first: f64,
    every: Option<f64>,
    last: Option<f64>,
}

impl RenderJob {
    fn plan(&self, source: &ViewSource, format: MediaFormat) -> Result<FrameTimes, Error> {
        let scene_info = source.scene_info();
        let named = [("--at", &self.at), ("--until", &self.until), ("--every", &self.every)];
        let [at, until, every] = named.map(|(flag, text)| {
            let time = text.as_deref().map(|text| parse_time(text, scene_info.is_fluid)).transpose();
            time.map_err(|why| Error::input(format!("{flag}: {why}")))
        });
        let at = at?;
        let until = until?;
        let every = every?;
        let (end, default_interval) = match source {
            ViewSource::Live(_) if scene_info.is_fluid => {
                (f64::INFINITY, Some(1.0 / f64::from(self.frames_per_second)))
            }
            ViewSource::Live(live) => (
                f64::INFINITY,
                Some((until.unwrap_or(live.duration()) - at.unwrap_or(0.0)) / MOLECULAR_FRAMES),
            ),
            ViewSource::Playback(playback) => (playback.times()[playback.times().len() - 1], None),
        };
        let message = match (at, until, every) {
            _ if format == MediaFormat::Png && until.or(every).is_some() => {
                "--until and --every are for a movie: use a .gif or .mp4 file, or numbered pictures such as frame-%04d.png".into()
            }
            (Some(at), ..) if at > end * (1.0 + 1e-9) => {
                format!("--at is after the last frame, at {}", significant(end, 6))
            }
            (Some(at), Some(until), _) if until < at => "--until is before --at".into(),
            (.., Some(0.0)) => "--every must be greater than zero".into(),
            _ if format == MediaFormat::Png => {
                return Ok(FrameTimes { first: at.unwrap_or(f64::INFINITY), every: None, last: at });
            }
            _ => {
                return Ok(FrameTimes {
                    first: at.unwrap_or(0.0),
                    every: every.or(default_interval.filter(|&default_interval| default_interval > 0.0)),
                    last: until,
                });
            }
        };
        Err(Error::input(message))
    }
}

/// Renders a picture or a movie. A time beyond the scene's end extends the run. If the run fails, the frames
/// so far are kept. `observer` receives the progress, and the warnings since its last call.
pub fn render_to_file(
    open_target: &OpenTarget,
    job: &RenderJob,
    observer: &mut dyn FnMut(RenderProgress, Vec<String>),
) -> Result<RenderProgress, Error> {
    let format = MediaFormat::of(&job.out)?;
    let size = UVec2::from(job.size);
    Output::check(&job.out, job.force)?;
    let is_endless = if format == MediaFormat::Png { job.at.is_some() } else { job.until.is_some() };
    let mut source = match open_target.playback()? {
        Some(playback) => playback,
        None => ViewSource::Live(Box::new(LiveSimulation::new(
            &open_target.scene()?,
            &open_target.options,
            is_endless,
        )?)),
    };
    let plan = job.plan(&source, format)?;
    let graphics = Graphics::headless()?;
    let mut offscreen = OffscreenRenderer::new(&graphics, source.scene_info(), size)?;
    let mut output = Output::open(&job.out, job.size, job.frames_per_second)?;
    let mut progress = RenderProgress::default();
    let mut request = offscreen.request();
    let mut add =
        |render_frame: Option<RenderFrame>, time: f64, fraction_done: f64, warnings: Vec<String>| {
            progress.time = time;
            progress.fraction_done = fraction_done;
            if let Some(render_frame) = render_frame {
                output.add(&offscreen.render_pixels(&render_frame)?, job.force)?;
                progress.drawn_fraction = render_frame.drawn_fraction;
                progress.is_shared = !matches!(render_frame.particles, RenderParticles::Host(_));
                progress.frames += 1;
            }
            observer(progress, warnings);
            Ok(())
        };
    let outcome = match &mut source {
        ViewSource::Live(live) => {
            if job.shares_memory {
                request.shared = graphics.memory_for(live.simulation.backend());
            }
            render_live(live, &plan, &request, &mut add)
        }
        ViewSource::Playback(playback) => {
            let times = playback.times();
            let frames = choose_frames(playback.times(), &plan, format);
            frames.iter().zip(1..).try_for_each(|(&frame, done)| {
                add(
                    Some(playback.render_frame(frame, &request)?),
                    times[frame],
                    f64::from(done) / frames.len() as f64,
                    if done == 1 { playback.warnings() } else { Vec::new() },
                )
            })
        }
    };
    match outcome {
        Ok(()) => {
            observer(progress, Vec::from_iter(output.finish(job.force)?));
            Ok(progress)
        }
        Err(error) if progress.frames > 0 && output.finish(job.force).is_ok() => Err(Error::new(
            error.kind(),
            format!("{error}\nnote: the frames so far are in {}", job.out.display()),
        )),
        Err(error) => Err(error),
    }
}

/// Receives a frame (`None` between frames), the simulated time, the fraction done and any new warnings.
type FrameCallback<'a> = &'a mut dyn FnMut(Option<RenderFrame>, f64, f64, Vec<String>) -> Result<(), Error>;

/// Runs a simulation, and passes `add` a frame at each of the planned times.
fn render_live(
    live: &mut LiveSimulation,
    plan: &FrameTimes,
    request: &RenderRequest,
    add: FrameCallback,
) -> Result<(), Error> {
    let end = plan.last.unwrap_or(live.duration());
    for frame in 0u32.. {
        let wanted = (plan.first + f64::from(frame) * plan.every.unwrap_or(0.0)) * (1.0 - 1e-12);
        if plan.last.is_some_and(|last| wanted > last) {
            break;
        }
        while live.simulation.time() < wanted && !live.simulation.is_finished() {
            live.advance(50, wanted)?;
            add(None, live.simulation.time(), live.simulation.time() / end, live.simulation.take_warnings())?;
        }
        add(
            Some(live.render_frame(request)?),
            live.simulation.time(),
            live.simulation.time() / end,
            live.simulation.take_warnings(),
        )?;
        if plan.every.is_none() || live.simulation.is_finished() {
            break;
        }
    }
    Ok(())
}

/// The indices of the stored frames that are nearest to the planned times.
fn choose_frames(times: &[f64], plan: &FrameTimes, format: MediaFormat) -> Vec<usize> {
    let nearest = |time: f64| {
        let after = times.partition_point(|&own| own < time).min(times.len() - 1);
        after - usize::from(after > 0 && time - times[after - 1] < times[after] - time)
    };
    let (first, last) = (nearest(plan.first), nearest(plan.last.unwrap_or(f64::INFINITY)));
    match plan.every {
        _ if format == MediaFormat::Png => vec![first],
        None => (first..=last).collect(),
        Some(every) => {
            let count = ((times[last] - times[first]) / every + 1e-6).min(1e6) as u32;
            (0..=count).map(|frame| nearest(times[first] + f64::from(frame) * every)).collect()
        }
    }
}
