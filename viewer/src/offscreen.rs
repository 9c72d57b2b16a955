//! `meniscus render`: draws pictures and movies to a file, with no display.

use std::path::PathBuf;

use glam::UVec2;
use meniscus_engine::internal::{parse_time, significant};
use meniscus_engine::view::{LiveSimulation, RenderFrame, RenderParticles, RenderRequest, SceneInfo};
use meniscus_engine::{Backend, Error};

use crate::camera::Camera;
use crate::encode::{Encoder, MediaFormat, check_target};
use crate::graphics::Graphics;
use crate::overlay::Overlay;
use crate::render::{DrawParams, Quality, Renderer};
use crate::source::{OpenTarget, ViewSource};
use crate::style::DisplayStyle;
use crate::ui;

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

/// Draws render frames, with their legend, into host memory.
struct OffscreenRenderer {
    graphics: Graphics,
    renderer: Renderer,
    overlay: Overlay,
    context: egui::Context,
    target: wgpu::TextureView,
    size: UVec2,
    scene_info: SceneInfo,
    style: DisplayStyle,
}

impl OffscreenRenderer {
    fn new(graphics: &Graphics, scene_info: &SceneInfo, size: UVec2) -> Self {
        let (format, mut renderer) = (wgpu::TextureFormat::Rgba8Unorm, Renderer::new(graphics));
        let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
        renderer.set_scene(scene_info);
        Self {
            graphics: graphics.clone(),
            overlay: Overlay::new(graphics, format, renderer.picture()),
            renderer,
            context: egui::Context::default(),
            target: graphics.texture(size.extend(1), wgpu::TextureDimension::D2, format, usage),
            size,
            scene_info: scene_info.clone(),
            style: DisplayStyle::new(scene_info),
        }
    }

    /// Returns RGBA pixels, row by row.
    fn render_pixels(&mut self, render_frame: &RenderFrame) -> Result<Vec<u8>, Error> {
        self.style.update_auto_range(&render_frame.value_sample);
        self.renderer.load(render_frame);
        let Self { graphics, renderer, overlay, context, target, size, scene_info, style } = self;
        // Supersample 2 × 2 if the device's limits allow it.
        let (scale, pixels_per_point) =
            (if graphics.max_scale(*size) >= 2.0 { 2 } else { 1 }, (size.y as f32 / 640.0).max(0.75));
        let (camera, line) = (&Camera::new(scene_info), 1.2 * pixels_per_point * scale as f32);
        renderer.draw(&DrawParams {
            scene_info,
            camera,
            style,
            size: *size * scale,
            line_width: line,
            brush: None,
            quality: Quality::NORMAL,
        });

        let canvas = egui::Rect::from_min_size(
            egui::Pos2::ZERO,
            egui::vec2(size.x as f32, size.y as f32) / pixels_per_point,
        );
        let mut input = egui::RawInput { screen_rect: Some(canvas), ..Default::default() };
        input.viewports.entry(egui::ViewportId::ROOT).or_default().native_pixels_per_point =
            Some(pixels_per_point);
        let output = context.run_ui(input, |ui| {
            ui::paint_picture(ui, overlay.picture, canvas);
            ui::legend(ui, canvas, scene_info, style);
        });
        overlay.paint(context, output, renderer.picture(), Some(target));

        let (row, texture) =
            ((4 * size.x).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT), target.texture());
        let padded = graphics.read(u64::from(row) * u64::from(size.y), |encoder, buffer| {
            let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() };
            encoder.copy_texture_to_buffer(
                texture.as_image_copy(),
                wgpu::TexelCopyBufferInfo { buffer, layout },
                texture.size(),
            );
        })?;
        Ok(padded.chunks(row as usize).flat_map(|row| &row[..4 * size.x as usize]).copied().collect())
    }
}

/// The times of the frames to render: the first, the interval, and the last if it is known.
struct FrameTimes {
    first: f64,
    every: Option<f64>,
    last: Option<f64>,
}

impl RenderJob {
    fn plan(&self, source: &ViewSource, kind: MediaFormat) -> Result<FrameTimes, Error> {
        let (scene_info, named) =
            (source.scene_info(), [("--at", &self.at), ("--until", &self.until), ("--every", &self.every)]);
        let [at, until, every] = named.map(|(flag, text)| {
            let time = text.as_deref().map(|text| parse_time(text, scene_info.is_fluid)).transpose();
            time.map_err(|why| Error::input(format!("{flag}: {why}")))
        });
        let (at, until, every) = (at?, until?, every?);
        let (end, usual) = match source {
            ViewSource::Live(_) if scene_info.is_fluid => {
                (f64::INFINITY, Some(1.0 / f64::from(self.frames_per_second)))
            }
            ViewSource::Live(live) => (
                f64::INFINITY,
                Some((until.unwrap_or(live.duration()) - at.unwrap_or(0.0)) / MOLECULAR_FRAMES),
            ),
            ViewSource::Playback(playback) => (playback.times()[playback.times().len() - 1], None),
        };
        let refusal = match (at, until, every) {
            _ if kind == MediaFormat::Png && until.or(every).is_some() => {
                "--until and --every are for a movie: use a .gif or .mp4 file".into()
            }
            (Some(at), ..) if at > end * (1.0 + 1e-9) => {
                format!("--at is after the last frame, at {}", significant(end, 6))
            }
            (Some(at), Some(until), _) if until < at => "--until is before --at".into(),
            (.., Some(0.0)) => "--every must be longer than nothing".into(),
            _ if kind == MediaFormat::Png => {
                return Ok(FrameTimes { first: at.unwrap_or(f64::INFINITY), every: None, last: at });
            }
            _ => {
                return Ok(FrameTimes {
                    first: at.unwrap_or(0.0),
                    every: every.or(usual.filter(|&usual| usual > 0.0)),
                    last: until,
                });
            }
        };
        Err(Error::input(refusal))
    }
}

/// Renders a picture or a movie. A time beyond the scene's end extends the run. If the run fails, the frames
/// so far are kept. `observer` receives the progress, and the warnings since its last call.
pub fn render_to_file(
    opening: &OpenTarget,
    job: &RenderJob,
    observer: &mut dyn FnMut(RenderProgress, Vec<String>),
) -> Result<RenderProgress, Error> {
    let (kind, size) = (MediaFormat::of(&job.out)?, UVec2::from(job.size));
    check_target(&job.out, job.force)?;
    let is_endless = if kind == MediaFormat::Png { job.at.is_some() } else { job.until.is_some() };
    let mut source = match opening.playback()? {
        Some(playback) => playback,
        None => {
            ViewSource::Live(Box::new(LiveSimulation::new(&opening.scene()?, &opening.options, is_endless)?))
        }
    };
    let (plan, graphics) = (job.plan(&source, kind)?, Graphics::headless()?);
    if graphics.max_scale(size) < 1.0 {
        return Err(Error::input(format!(
            "{} cannot draw {} by {} pixels\nhelp: use a smaller --size",
            graphics.name(),
            size.x,
            size.y
        )));
    }
    let mut encoder = Encoder::open(&job.out, kind, job.size, job.frames_per_second)?;
    let (mut offscreen, mut progress) =
        (OffscreenRenderer::new(&graphics, source.scene_info(), size), RenderProgress::default());
    let mut request = RenderRequest {
        color_by: offscreen.style.color_by(),
        max_particles: graphics.max_particles(),
        shared: None,
    };
    let mut add = |render_frame: Option<RenderFrame>, time: f64, share: f64, warnings: Vec<String>| {
        (progress.time, progress.fraction_done) = (time, share);
        if let Some(render_frame) = render_frame {
            encoder.add(&offscreen.render_pixels(&render_frame)?)?;
            (progress.drawn_fraction, progress.is_shared) =
                (render_frame.drawn_fraction, matches!(render_frame.particles, RenderParticles::Shared(_)));
            progress.frames += 1;
        }
        observer(progress, warnings);
        Ok(())
    };
    let outcome = match &mut source {
        ViewSource::Live(live) => {
            let on_gpu = job.shares_memory && live.simulation.backend() == Backend::Cuda;
            request.shared = on_gpu.then(|| graphics.shared()).flatten().map(|shared| &shared.memory);
            render_live(live, &plan, &request, &mut add)
        }
        ViewSource::Playback(playback) => {
            let (times, frames) = (playback.times(), choose_frames(playback.times(), &plan, kind));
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
        Ok(()) => encoder.finish(job.force).map(|()| progress),
        Err(error) if progress.frames > 0 && encoder.finish(job.force).is_ok() => {
            Err(Error::failure(format!("{error}\nnote: the frames so far are in {}", job.out.display())))
        }
        Err(error) => Err(error),
    }
}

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
fn choose_frames(times: &[f64], plan: &FrameTimes, kind: MediaFormat) -> Vec<usize> {
    let nearest = |time: f64| {
        let after = times.partition_point(|&own| own < time).min(times.len() - 1);
        after - usize::from(after > 0 && time - times[after - 1] < times[after] - time)
    };
    let (first, last) = (nearest(plan.first), nearest(plan.last.unwrap_or(f64::INFINITY)));
    match plan.every {
        _ if kind == MediaFormat::Png => vec![first],
        None => (first..=last).collect(),
        Some(every) => {
            let count = ((times[last] - times[first]) / every + 1e-6).min(1e6) as u32;
            (0..=count).map(|frame| nearest(times[first] + f64::from(frame) * every)).collect()
        }
    }
}
