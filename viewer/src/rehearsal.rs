//! Runs the viewer's two threads with no window, dragging the water as a user would, and times them.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use glam::{DVec3, UVec2};
use meniscus_engine::internal::Raise;
use meniscus_engine::view::Dots;
use meniscus_engine::{Command, Error};

use crate::camera::Camera;
use crate::graphics::Graphics;
use crate::render::{Effort, Renderer, Shot};
use crate::session::{Picture, Request, Session};
use crate::source::Opening;
use crate::style::Style;

/// The seconds that a drag lasts, and that the water is then left alone.
const DRAG: f64 = 1.0;

#[derive(Debug, Default)]
pub struct Rehearsal {
    pub particles: u64,
    pub spacing: f64,
    /// Simulated seconds, and pictures, in a second of the clock.
    pub real_time: f64,
    pub frames_a_second: f64,
    /// The median of the seconds that the graphics device took for a picture.
    pub drawing: f64,
    /// The most pictures from a press to the first in which the tool has moved.
    pub lag: u32,
    pub is_shared: bool,
}

/// Asks for `frames_a_second` pictures for `seconds`, and draws them if there is a `size`. `grip` is a point of the surface.
pub fn rehearse(
    opening: &Opening,
    size: Option<[u32; 2]>,
    grip: [f64; 3],
    [seconds, frames_a_second]: [f64; 2],
) -> Result<Rehearsal, Error> {
    let (graphics, (waker, woken)) = (size.map(|_| Graphics::headless()).transpose()?, channel());
    let session = Session::start(opening.clone(), graphics.clone(), move || waker.send(()).unwrap_or(()));
    let next = || -> Result<Picture, Error> {
        loop {
            if let Some(trouble) = session.status().trouble {
                return Err(Error::failure(trouble.message));
            }
            match session.take_picture() {
                Some(picture) => return Ok(picture),
                None => drop(woken.recv_timeout(Duration::from_secs(1))),
            }
        }
    };
    session.send(Request::Picture(meniscus_engine::view::Tint::Dye));
    let setting = next()?.setting;
    let (camera, style, mut renderer) =
        (Camera::new(&setting), Style::new(&setting), graphics.as_ref().map(Renderer::new));
    renderer.iter_mut().for_each(|renderer| renderer.set(&setting));
    let shot = Shot {
        setting: &setting,
        camera: &camera,
        style: &style,
        size: size.map_or(UVec2::ONE, UVec2::from),
        line: 1.5,
        brush: None,
        effort: Effort::USUAL,
    };
    // The first picture builds the pipelines.
    renderer.iter_mut().for_each(|renderer| _ = renderer.draw(&shot));
    graphics.iter().for_each(Graphics::wait);

    let (grip, radius, up) =
        (DVec3::from(grip), f64::from(camera.extent) * 0.1, DVec3::AXES[setting.dimensions - 1]);
    let (mut found, mut times, mut start, mut waited) = (Rehearsal::default(), Vec::new(), None, None);
    let mut is_dragging = false;
    session.send(Request::Picture(style.tint()));
    loop {
        let sketch = next()?.sketch;
        let (started, first_time) = *start.get_or_insert((Instant::now(), sketch.time));
        let (now, began) = (started.elapsed().as_secs_f64(), Instant::now());
        renderer.iter_mut().for_each(|renderer| renderer.load(&sketch));
        // The scene may hold tools of its own, of other sizes.
        let has_moved = sketch.props.hands.last().is_some_and(|(place, size)| {
            (f64::from(*size) / radius - 1.0).abs() < 1e-4
                && (place.as_dvec3() + setting.origin).distance(grip) > 1e-4 * radius
        });
        waited = waited
            .map(|frames| frames + 1)
            .inspect(|&frames| found.lag = found.lag.max(frames))
            .filter(|_| !has_moved);
        let phase = now / DRAG % 2.0;
        match (std::mem::replace(&mut is_dragging, phase < 1.0), phase < 1.0) {
            (false, true) => {
                session.send(Request::Command(Command::Grab { point: grip.into(), radius }));
                waited = Some(0);
            }
            (true, false) => session.send(Request::Command(Command::Release)),
            _ => {}
        }
        let point = grip + (up + DVec3::X) * radius * (0.1 + phase);
        is_dragging.then(|| session.send(Request::Command(Command::MoveTo { point: point.into() })));
        renderer.iter_mut().for_each(|renderer| _ = renderer.draw(&shot));
        session.send(Request::Picture(style.tint()));
        graphics.iter().for_each(Graphics::wait);
        times.push(began.elapsed().as_secs_f64());
        if now >= seconds {
            (found.real_time, found.frames_a_second) =
                ((sketch.time - first_time) / now, (times.len() - 1) as f64 / now);
            found.is_shared = matches!(sketch.dots, Dots::Shared(_));
            break;
        }
        std::thread::sleep(
            Duration::from_secs_f64(times.len() as f64 / frames_a_second).saturating_sub(started.elapsed()),
        );
    }
    times.sort_by(f64::total_cmp);
    (found.drawing, found.spacing) = (times[times.len() / 2], setting.spacing);
    found.particles = session.status().live.map_or(0, |live| live.particles);
    session.end();
    graphics.iter().try_for_each(Graphics::check).map(|()| found)
}
