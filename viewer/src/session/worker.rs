//! The thread that owns the simulation. It steps in short time slices, and handles requests between them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use meniscus_engine::view::{FrameStyle, LiveSimulation, RenderRequest, RestorePoint};
use meniscus_engine::{Backend, Error, Scene};

use super::pacing::{Pacer, PeriodicTask, RateMeter};
use super::watch::FileWatcher;
use super::{
    LiveStatus, Mailbox, Note, PlaybackPosition, Request, SessionError, SessionFrame, SessionStatus, curves,
    lock, spacing,
};
use crate::graphics::Graphics;
use crate::source::{OpenTarget, ViewSource};

/// The length of a time slice, in seconds: the longest that a request waits, unless one step takes longer.
const SLICE: f64 = 0.004;
const IDLE: Duration = Duration::from_millis(100);
/// The step rate of a molecular simulation at a speed of 1.
const STEPS_PER_SECOND: f64 = 500.0;
/// The frame rate, at a speed of 1, of a playback whose times are not in seconds.
const FRAMES_PER_SECOND: f64 = 12.0;
const HISTORY_ROWS: usize = 400;

pub(super) struct SessionWorker {
    open_target: OpenTarget,
    graphics: Option<Graphics>,
    mailbox: Arc<Mutex<Mailbox>>,
    wake: Box<dyn Fn() + Send>,
    status: SessionStatus,
    source: Option<ViewSource>,
    scene: Option<RunningScene>,
    /// See [`LiveStatus::unavailable`].
    unavailable: Vec<(Backend, String)>,
    /// The coloring of the frame that the window has requested, if any.
    wanted: Option<FrameStyle>,
    /// The coloring of the last frame sent, if the state has not changed since.
    shown: Option<FrameStyle>,
    /// A run waits until its first frame is made, so that there is one to show if it blows up at once.
    awaits_first_frame: bool,
    /// The older and the newer. The older is the last good state: the newer may already be blowing up.
    restore_points: [Option<RestorePoint>; 2],
    /// The steps that fit in a time slice.
    batch: u64,
    pacer: Pacer,
    meter: RateMeter,
    watcher: FileWatcher,
    tasks: Tasks,
}

#[derive(Clone)]
struct RunningScene {
    scene: Scene,
    /// Whether the viewer chose the fluid's spacing for this machine.
    is_fitted: bool,
}

struct Tasks {
    measure: PeriodicTask,
    save: PeriodicTask,
    poll_files: PeriodicTask,
}

impl Tasks {
    fn new() -> Self {
        Self {
            measure: PeriodicTask::new(0.05, 0.04),
            save: PeriodicTask::new(1.5, 0.01),
            poll_files: PeriodicTask::new(0.2, 0.1),
        }
    }
}

impl SessionWorker {
    pub(super) fn new(
        mut open_target: OpenTarget,
        graphics: Option<Graphics>,
        mailbox: Arc<Mutex<Mailbox>>,
        wake: Box<dyn Fn() + Send>,
    ) -> Self {
        if let Some(graphics) = &graphics {
            open_target.options = open_target.options.wgpu_device(graphics.simulation_device.clone());
        }
        Self {
            open_target,
            graphics,
            mailbox,
            wake,
            status: SessionStatus { speed: 1.0, real_time: true, ..SessionStatus::default() },
            source: None,
            scene: None,
            unavailable: Vec::new(),
            wanted: None,
            shown: None,
            awaits_first_frame: false,
            restore_points: [None, None],
            batch: 1,
            pacer: Pacer::new(),
            meter: RateMeter::new(0, 0.0),
            watcher: FileWatcher::default(),
            tasks: Tasks::new(),
        }
    }

    /// The thread's main loop. Returns when the `Session` is dropped.
    pub(super) fn run(mut self, inbox: &Receiver<Request>) {
        self.run_or_pause(Self::open);
        loop {
            let ahead = Duration::from_secs_f64((-self.pacer.owed()).clamp(0.0, IDLE.as_secs_f64()));
            let first = match inbox.recv_timeout(if self.status.is_running && !self.awaits_first_frame {
                ahead
            } else {
                IDLE
            }) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for request in first.into_iter().chain(inbox.try_iter()) {
                let changes_status = !matches!(request, Request::Frame(_));
                self.run_or_pause(|worker| worker.handle_request(request));
                if changes_status {
                    self.publish();
                }
            }
            if self.tasks.poll_files.if_due(|| self.watcher.has_changed()) == Some(true) {
                self.run_or_pause(Self::open);
            }
            if self.status.is_running && !self.awaits_first_frame && self.pacer.owed() > 0.0 {
                self.run_or_pause(|worker| worker.advance(false));
            }
            self.run_or_pause(Self::render_frame);
        }
    }

    /// Runs `work`. An error pauses the run, and is shown to the user.
    fn run_or_pause(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) {
        let outcome = work(self).map_err(|error| {
            let last_good = self
                .restore_points
                .iter()
                .flatten()
                .next()
                .filter(|_| !error.is_bad_input())
                .map(|saved| saved.time);
            self.status.error = Some(SessionError { message: error.to_string(), last_good });
            self.status.is_running = false;
        });
        if self.status.busy.take().is_some() || outcome.is_err() {
            self.publish();
        }
    }

    fn publish(&mut self) {
        if let Some(ViewSource::Live(live)) = &mut self.source {
            let warnings = live.simulation.take_warnings();
            let if_running = |rate: f64| if self.status.is_running { rate } else { 0.0 };
            let steps_per_second = if_running(self.meter.steps_per_second);
            let time_per_second = if_running(self.meter.time_per_second);
            self.status.time = live.simulation.time();
            self.status.live = Some(LiveStatus {
                step: live.simulation.step(),
                particles: live.particles(),
                backend: live.simulation.backend(),
                device: live.device().into(),
                unavailable: self.unavailable.clone(),
                controls: live.controls(),
                is_fitted: self.scene.as_ref().is_some_and(|running| running.is_fitted),
                steps_per_second,
                time_per_second,
            });
            if !warnings.is_empty() {
                self.note(warnings.join("\n"));
            }
        }
        lock(&self.mailbox).status = self.status.clone();
        (self.wake)();
    }

    fn note(&mut self, text: String) {
        let serial = self.status.note.as_ref().map_or(0, |note| note.serial + 1);
        self.status.note = Some(Note { text, serial });
    }

    fn set_busy(&mut self, activity: &'static str) {
        self.status.busy = Some(activity);
        self.publish();
    }

    /// Opens the target. If that fails, what was open before stays open.
    fn open(&mut self) -> Result<(), Error> {
        self.status.target = self.open_target.target.clone();
        self.watcher = FileWatcher::default();
        self.set_busy("Opening");
        if let Some(playback) = self.open_target.playback()? {
            self.scene = None;
            if let ViewSource::Playback(playback) = &playback {
                playback.warnings().into_iter().for_each(|warning| self.note(warning));
            }
            self.begin(playback);
            return Ok(());
        }
        self.watcher.add(&self.open_target.target);
        let scene = self.open_target.scene()?;
        let fitted = if self.status.real_time && LiveSimulation::adjustable_spacing(&scene)?.is_some() {
            self.set_busy("Finding the spacing for this machine");
            spacing::fit(&scene, &self.open_target.options)?
        } else {
            None
        };
        self.launch(RunningScene { is_fitted: fitted.is_some(), scene: fitted.unwrap_or(scene) })
    }

    fn launch(&mut self, running: RunningScene) -> Result<(), Error> {
        self.set_busy("Placing the particles");
        let live = LiveSimulation::new(&running.scene, &self.open_target.options, true)?;
        live.inputs().for_each(|input| self.watcher.add(input));
        let lacking = |backend| Some((backend, live.lacks(backend)?));
        self.unavailable = [Backend::Cuda, Backend::Wgpu].into_iter().filter_map(lacking).collect();
        self.scene = Some(running);
        self.begin(ViewSource::Live(Box::new(live)));
        Ok(())
    }

    fn begin(&mut self, source: ViewSource) {
        let stored = if let ViewSource::Playback(playback) = &source { Some(playback) } else { None };
        let playback = stored.map(|stored| PlaybackPosition { frame: 0, frame_count: stored.times().len() });
        let run_folder = stored.and_then(|stored| stored.run_folder.as_deref());
        self.status = SessionStatus {
            scene_info: Some(Arc::new(source.scene_info().clone())),
            is_running: playback.is_none_or(|playback| playback.frame_count > 1),
            live: None,
            playback,
            error: None,
            history: Arc::default(),
            stored_curves: run_folder.map(curves::read).unwrap_or_default().into(),
            ..self.status.clone()
        };
        self.source = Some(source);
        self.restore_points = [None, None];
        self.tasks = Tasks::new();
        self.batch = 1;
        self.awaits_first_frame = self.graphics.is_some();
        self.reset_pacing();
    }

    /// Restarts the pacing and the rate meter, after anything that took time or changed the state.
    fn reset_pacing(&mut self) {
        self.meter = match &self.source {
            Some(ViewSource::Live(live)) => RateMeter::new(live.simulation.step(), live.simulation.time()),
            _ => RateMeter::new(0, 0.0),
        };
        self.pacer = Pacer::new();
        self.shown = None;
    }

    fn handle_request(&mut self, request: Request) -> Result<(), Error> {
        let live = if let Some(ViewSource::Live(live)) = &mut self.source { Some(live) } else { None };
        match (request, live) {
            (Request::Frame(style), _) => {
                self.wanted = Some(style);
                return Ok(());
            }
            (Request::ChangeStyle(style), _) => {
                self.wanted = self.wanted.and(Some(style));
                return Ok(());
            }
            (Request::Command(command), Some(live)) => return live.command(command),
            (Request::Open(target), _) => {
                self.open_target.target = target;
                self.open_target.overrides = Vec::new();
                self.open()?;
            }
            (Request::RealTime(real_time), _) => {
                self.status.real_time = real_time;
                self.open()?;
            }
            (Request::Reset, _) => match self.scene.clone() {
                Some(scene) => self.launch(scene)?,
                None => self.open()?,
            },
            (Request::Run(is_running), _) => self.status.is_running = is_running,
            (Request::Speed(speed), _) => self.status.speed = speed,
            (Request::Dismiss, _) => {
                // Skip `reset_pacing`: a new frame of a state that has blown up would only bring the error
                // back.
                self.status.error = None;
                return Ok(());
            }
            (Request::Step, _) => {
                self.status.is_running = false;
                self.advance(true)?;
            }
            (Request::Seek(frame), None) => {
                self.status.playback.iter_mut().for_each(|at| at.frame = frame.min(at.frame_count - 1))
            }
            (Request::Backend(backend), Some(live)) => {
                let saved = live.save()?;
                let earlier = live.simulation.backend();
                match live.restore(&saved, backend) {
                    Ok(()) => self.open_target.options = self.open_target.options.clone().backend(backend),
                    Err(error) => {
                        if live.simulation.measure().is_err() {
                            live.restore(&saved, earlier)?;
                        }
                        self.note(format!("The run stays on {}: {error}", earlier.name()));
                    }
                }
            }
            (Request::Rewind, Some(live)) => {
                let Some(saved) = self.restore_points.iter().flatten().next() else { return Ok(()) };
                live.restore(saved, live.simulation.backend())?;
                Arc::make_mut(&mut self.status.history).retain(|row| row.time() <= saved.time);
                self.restore_points[1] = self.restore_points.iter_mut().find_map(Option::take);
                self.status.error = None;
            }
            (Request::Record(view), Some(live)) => {
                let (text, is_exact) = live.recording(&view)?;
                let path = save_recording(
                    &self.scene.as_ref().map_or("scene".into(), |running| running.scene.name()),
                    &text,
                )
                .map_err(|error| {
                    Error::input(format!("cannot save the recording in `recordings`: {error}"))
                })?;
                let caveat = if is_exact {
                    ""
                } else {
                    "\nThis run was rewound or moved to another back end, so a replay will diverge from it."
                };
                self.note(format!("Saved {0}\nReplay it with: meniscus run {0}{caveat}", path.display()));
            }
            _ => {}
        }
        self.reset_pacing();
        Ok(())
    }

    /// Advances by one time slice, or by one step or frame if `single_step` is set.
    fn advance(&mut self, single_step: bool) -> Result<(), Error> {
        let owed = self.pacer.owed();
        let speed = self.status.speed;
        self.shown = None;
        let live = match (&mut self.source, &mut self.status.playback) {
            (Some(ViewSource::Live(live)), _) => live,
            (Some(ViewSource::Playback(playback)), Some(PlaybackPosition { frame, frame_count })) => {
                let times = playback.times();
                let next = (*frame + 1) % *frame_count;
                let gap = if playback.scene_info.is_fluid { times[next] - times[*frame] } else { 0.0 };
                self.pacer.spend(if gap > 0.0 { gap.min(1.0) } else { 1.0 / FRAMES_PER_SECOND } / speed);
                *frame = next;
                return Ok(());
            }
            _ => return Ok(()),
        };
        let started = Instant::now();
        let step = live.simulation.step();
        let time = live.simulation.time();
        self.tasks.save.if_due(|| live.save()).transpose()?.into_iter().for_each(|saved| {
            self.restore_points = [self.restore_points[1].take(), Some(saved)];
        });
        match (single_step, live.scene_info.is_fluid) {
            (true, _) => live.advance(1, f64::INFINITY)?,
            (_, true) => live.advance(self.batch, time + owed * speed)?,
            _ => live.advance(
                self.batch.min((owed * speed * STEPS_PER_SECOND).ceil() as u64).max(1),
                f64::INFINITY,
            )?,
        }
        let steps = (live.simulation.step() - step) as f64;
        let now = live.simulation.time();
        self.batch = ((steps * SLICE / started.elapsed().as_secs_f64()) as u64).clamp(1, 2 * self.batch);
        self.pacer
            .spend(if live.scene_info.is_fluid { now - time } else { steps / STEPS_PER_SECOND } / speed);
        self.meter.update(live.simulation.step(), now);
        if let Some(row) = self.tasks.measure.if_due(|| live.simulation.measure()).transpose()? {
            let history = Arc::make_mut(&mut self.status.history);
            history.drain(..history.len().saturating_sub(HISTORY_ROWS - 1));
            history.push_back(row);
        }
        Ok(())
    }

    /// Makes the requested frame, unless it would be the same as the last.
    fn render_frame(&mut self) -> Result<(), Error> {
        let (Some(source), Some(scene_info)) = (&mut self.source, self.status.scene_info.clone()) else {
            return Ok(());
        };
        let Some(mut style) = self.wanted else { return Ok(()) };
        if !scene_info.color_options.contains(&style.color_by) {
            style.color_by = scene_info.color_options[0];
        }
        if self.shown.replace(style) == Some(style) {
            return Ok(());
        }
        let graphics = self.graphics.as_ref();
        let max_particles = graphics.map_or(u32::MAX as usize, |own| own.max_particles(scene_info.is_fluid));
        let mut request = RenderRequest::new(style, max_particles);
        let render_frame = match source {
            ViewSource::Live(live) => {
                request.shared =
                    graphics.map(|own| own.memory_for(live.simulation.backend())).unwrap_or_default();
                live.render_frame(&request)?
            }
            ViewSource::Playback(playback) => {
                playback.render_frame(self.status.playback.map_or(0, |at| at.frame), &request)?
            }
        };
        self.status.time = render_frame.time;
        self.wanted = None;
        self.awaits_first_frame = false;
        lock(&self.mailbox).frame = Some(SessionFrame { render_frame, style, scene_info });
        self.publish();
        Ok(())
    }
}

/// Writes a new, numbered file in `recordings`. It never overwrites one.
fn save_recording(name: &str, text: &str) -> io::Result<PathBuf> {
    fs::create_dir_all("recordings")?;
    for number in 1.. {
        let path = Path::new("recordings").join(format!("{name}-{number}.toml"));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => return file?.write_all(text.as_bytes()).map(|()| path),
        }
    }
    unreachable!("the numbers do not run out")
}
