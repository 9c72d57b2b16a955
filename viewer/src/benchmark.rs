//! Benchmarks the simulation and render threads with no window, while dragging the water as a user would.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use glam::{DVec3, UVec2};
use meniscus_engine::view::RenderParticles;
use meniscus_engine::{Command, Error};

use crate::camera::Camera;
use crate::graphics::Graphics;
use crate::render::{DrawParams, Quality, Renderer};
use crate::session::{Request, Session, SessionFrame};
use crate::source::OpenTarget;
use crate::style::DisplayStyle;

/// The duration of each drag, and of the pause after it, in seconds.
const DRAG: f64 = 1.0;

#[derive(Debug, Default)]
pub struct BenchmarkResult {
    pub particles: u64,
    pub spacing: f64,
    /// Simulated seconds for each second of wall-clock time.
    pub real_time_factor: f64,
    pub frames_per_second: f64,
    /// The median time to load and draw a frame, in seconds.
    pub draw_seconds: f64,
    /// The most frames between a mouse press and the first frame in which the tool has moved.
    pub lag_frames: u32,
    /// Whether the particles reached the renderer through shared GPU memory.
    pub is_shared: bool,
}

/// Requests frames at a fixed rate for some seconds, and draws them if a `size` is given. `grab_point` should
/// lie on the water's surface.
pub fn run_benchmark(
    open_target: &OpenTarget,
    size: Option<[u32; 2]>,
    grab_point: [f64; 3],
    seconds: f64,
    frames_per_second: f64,
) -> Result<BenchmarkResult, Error> {
    let graphics = size.map(|_| Graphics::headless()).transpose()?;
    let (waker, woken) = channel();
    let session = Session::start(open_target.clone(), graphics.clone(), move || waker.send(()).unwrap_or(()));
    let next = || -> Result<SessionFrame, Error> {
        loop {
            if let Some(error) = session.status().error {
                return Err(Error::failure(error.message));
            }
            match session.take_frame() {
                Some(frame) => return Ok(frame),
                None => drop(woken.recv_timeout(Duration::from_secs(1))),
            }
        }
    };
    session.send(Request::Frame(meniscus_engine::view::ColorBy::Dye.into()));
    let scene_info = next()?.scene_info;
    let camera = Camera::new(&scene_info);
    let style = DisplayStyle::new(&scene_info);
    let mut renderer = graphics.as_ref().map(Renderer::new);
    renderer.iter_mut().for_each(|renderer| renderer.set_scene(&scene_info));
    let params = DrawParams {
        is_supersampled: false,
        scene_info: &scene_info,
        camera: &camera,
        style: &style,
        size: size.map_or(UVec2::ONE, UVec2::from),
        line_width: 1.5,
        brush: None,
        quality: Quality::NORMAL,
    };
    // The first draw builds the pipelines, and is not timed.
    renderer.iter_mut().for_each(|renderer| _ = renderer.draw(&params));
    graphics.iter().for_each(Graphics::wait);

    let grab_point = DVec3::from(grab_point);
    let radius = f64::from(camera.extent) * 0.1;
    let up = DVec3::AXES[scene_info.dimensions - 1];
    let mut result = BenchmarkResult::default();
    let mut times = Vec::new();
    let mut start = None;
    let mut waited = None;
    let mut is_dragging = false;
    session.send(Request::Frame(style.frame_style()));
    loop {
        let render_frame = next()?.render_frame;
        let (started, first_time) = *start.get_or_insert((Instant::now(), render_frame.time));
        let (now, began) = (started.elapsed().as_secs_f64(), Instant::now());
        renderer.iter_mut().for_each(|renderer| renderer.load(&render_frame));
        // The scene may have scripted tools too; the radius tells ours from them.
        let has_moved = render_frame.objects.tools.last().is_some_and(|(position, size)| {
            (f64::from(*size) / radius - 1.0).abs() < 1e-4
                && (position.as_dvec3() + scene_info.origin).distance(grab_point) > 1e-4 * radius
        });
        waited = waited
            .map(|frames| frames + 1)
            .inspect(|&frames| result.lag_frames = result.lag_frames.max(frames))
            .filter(|_| !has_moved);
        let phase = now / DRAG % 2.0;
        match (std::mem::replace(&mut is_dragging, phase < 1.0), phase < 1.0) {
            (false, true) => {
                session.send(Request::Command(Command::Grab { point: grab_point.into(), radius }));
                waited = Some(0);
            }
            (true, false) => session.send(Request::Command(Command::Release)),
            _ => {}
        }
        let point = grab_point + (up + DVec3::X) * radius * (0.1 + phase);
        is_dragging.then(|| session.send(Request::Command(Command::MoveTo { point: point.into() })));
        renderer.iter_mut().for_each(|renderer| _ = renderer.draw(&params));
        session.send(Request::Frame(style.frame_style()));
        graphics.iter().for_each(Graphics::wait);
        times.push(began.elapsed().as_secs_f64());
        if now >= seconds {
            result.real_time_factor = (render_frame.time - first_time) / now;
            result.frames_per_second = (times.len() - 1) as f64 / now;
            result.is_shared = !matches!(render_frame.particles, RenderParticles::Host(_));
            break;
        }
        std::thread::sleep(
            Duration::from_secs_f64(times.len() as f64 / frames_per_second).saturating_sub(started.elapsed()),
        );
    }
    times.sort_by(f64::total_cmp);
    result.draw_seconds = times[times.len() / 2];
    result.spacing = scene_info.spacing;
    result.particles = session.status().live.map_or(0, |live| live.particles);
    session.end();
    graphics.iter().try_for_each(Graphics::check).map(|()| result)
}
