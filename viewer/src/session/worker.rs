//! The thread that owns the simulation. It steps in short slices, and answers requests between them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use meniscus_engine::internal::{Raise, name_of, probe_card};
use meniscus_engine::view::{Live, Order, Saved, Tint};
use meniscus_engine::{Backend, Error, Scene};

use super::pacing::{Chore, Meter, Pace};
use super::watch::Watch;
use super::{Board, LiveStatus, Picture, Request, Status, Trouble, lock, spacing};
use crate::graphics::Graphics;
use crate::source::{Opening, Source};

/// The longest that a request waits for stepping, unless one step takes longer.
const SLICE: f64 = 0.004;
const IDLE: Duration = Duration::from_millis(100);
/// At a speed of 1: the steps of molecules in a second, and the frames of a playback that has no seconds.
const STEPS_A_SECOND: f64 = 500.0;
const FRAMES_A_SECOND: f64 = 12.0;
const ROWS: usize = 400;

pub(super) struct Worker {
    opening: Opening,
    graphics: Option<Graphics>,
    board: Arc<Mutex<Board>>,
    wake: Box<dyn Fn() + Send>,
    status: Status,
    source: Option<Source>,
    /// The scene that is running, with the spacing that it was given, and whether that was chosen here.
    scene: Option<(Scene, bool)>,
    no_card: Option<String>,
    /// The picture that is asked for, and the tint of the last if nothing has changed since.
    wanted: Option<Tint>,
    shown: Option<Tint>,
    /// A run waits for its first picture, so that there is one to show if it blows up at once.
    is_unseen: bool,
    /// The older is the last good state: the newer may be on its way to a blow-up.
    saved: [Option<Saved>; 2],
    batch: u64,
    pace: Pace,
    meter: Meter,
    watch: Watch,
    /// Measuring, saving and looking at the files.
    chores: [Chore; 3],
}

fn chores() -> [Chore; 3] {
    [Chore::new(0.05, 0.04), Chore::new(1.5, 0.01), Chore::new(0.2, 0.1)]
}

impl Worker {
    pub(super) fn new(
        opening: Opening,
        graphics: Option<Graphics>,
        board: Arc<Mutex<Board>>,
        wake: Box<dyn Fn() + Send>,
    ) -> Self {
        Self {
            opening,
            graphics,
            board,
            wake,
            status: Status { speed: 1.0, real_time: true, ..Status::default() },
            source: None,
            scene: None,
            no_card: None,
            wanted: None,
            shown: None,
            is_unseen: false,
            saved: [None, None],
            batch: 1,
            pace: Pace::new(),
            meter: Meter::new([0.0; 2]),
            watch: Watch::default(),
            chores: chores(),
        }
    }

    /// Until nobody can send a request any more.
    pub(super) fn work(mut self, inbox: &Receiver<Request>) {
        self.no_card = probe_card().err();
        self.attempt(Self::open);
        loop {
            let ahead = Duration::from_secs_f64((-self.pace.owed()).clamp(0.0, IDLE.as_secs_f64()));
            let first = match inbox.recv_timeout(if self.status.is_running && !self.is_unseen {
                ahead
            } else {
                IDLE
            }) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for request in first.into_iter().chain(inbox.try_iter()) {
                let is_news = !matches!(request, Request::Picture(_));
                self.attempt(|worker| worker.obey(request));
                if is_news {
                    self.publish();
                }
            }
            if self.chores[2].if_due(|| self.watch.has_changed()) == Some(true) {
                self.attempt(Self::open);
            }
            if self.status.is_running && !self.is_unseen && self.pace.owed() > 0.0 {
                self.attempt(|worker| worker.advance(false));
            }
            self.attempt(Self::sketch);
        }
    }

    /// Whatever goes wrong pauses the run, and is shown.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) {
        let outcome = work(self).map_err(|error| {
            let last_good =
                self.saved.iter().flatten().next().filter(|_| !error.is_bad_input()).map(|saved| saved.time);
            (self.status.trouble, self.status.is_running) =
                (Some(Trouble { message: error.to_string(), last_good }), false);
        });
        if self.status.busy.take().is_some() || outcome.is_err() {
            self.publish();
        }
    }

    fn publish(&mut self) {
        if let Some(Source::Live(live)) = &mut self.source {
            let warnings = live.simulation.take_warnings();
            let [steps_a_second, time_a_second] =
                if self.status.is_running { self.meter.rates } else { [0.0; 2] };
            self.status.time = live.simulation.time();
            self.status.live = Some(LiveStatus {
                step: live.simulation.step(),
                particles: live.particles(),
                backend: live.simulation.backend(),
                device: live.device().into(),
                no_card: self.no_card.clone(),
                dials: live.dials(),
                is_fitted: self.scene.as_ref().is_some_and(|scene| scene.1),
                steps_a_second,
                time_a_second,
            });
            if !warnings.is_empty() {
                self.note(warnings.join("\n"));
            }
        }
        lock(&self.board).status = self.status.clone();
        (self.wake)();
    }

    fn note(&mut self, text: String) {
        self.status.note = Some((text, self.status.note.as_ref().map_or(0, |note| note.1 + 1)));
    }

    fn busy_with(&mut self, errand: &'static str) {
        self.status.busy = Some(errand);
        self.publish();
    }

    /// If it fails, what was open before stays so.
    fn open(&mut self) -> Result<(), Error> {
        (self.status.target, self.watch) = (self.opening.target.clone(), Watch::default());
        self.busy_with("Opening");
        if let Some(playback) = self.opening.playback()? {
            self.scene = None;
            if let Source::Playback(playback) = &playback {
                playback.warnings().into_iter().for_each(|warning| self.note(warning));
            }
            self.begin(playback);
            return Ok(());
        }
        self.watch.add(&self.opening.target);
        let scene = self.opening.scene()?;
        let fitted = if self.status.real_time && Live::free_spacing(&scene)?.is_some() {
            self.busy_with("Finding the spacing for this machine");
            spacing::fit(&scene, &self.opening.options)?
        } else {
            None
        };
        self.launch(fitted.map_or((scene, false), |fitted| (fitted, true)))
    }

    fn launch(&mut self, scene: (Scene, bool)) -> Result<(), Error> {
        self.busy_with("Placing the particles");
        let live = Live::new(&scene.0, &self.opening.options, true)?;
        live.inputs().for_each(|input| self.watch.add(input));
        self.scene = Some(scene);
        self.begin(Source::Live(Box::new(live)));
        Ok(())
    }

    fn begin(&mut self, source: Source) {
        let playback =
            if let Source::Playback(playback) = &source { Some([0, playback.times().len()]) } else { None };
        self.status = Status {
            setting: Some(Arc::new(source.setting().clone())),
            is_running: playback.is_none_or(|playback| playback[1] > 1),
            live: None,
            playback,
            trouble: None,
            history: Arc::default(),
            ..self.status.clone()
        };
        (self.source, self.saved, self.chores, self.batch) = (Some(source), [None, None], chores(), 1);
        self.is_unseen = self.graphics.is_some();
        self.resume();
    }

    /// After anything that took time, or changed the state.
    fn resume(&mut self) {
        let progress = match &self.source {
            Some(Source::Live(live)) => [live.simulation.step() as f64, live.simulation.time()],
            _ => [0.0; 2],
        };
        (self.pace, self.meter, self.shown) = (Pace::new(), Meter::new(progress), None);
    }

    fn obey(&mut self, request: Request) -> Result<(), Error> {
        let live = if let Some(Source::Live(live)) = &mut self.source { Some(live) } else { None };
        match (request, live) {
            (Request::Picture(tint), _) => {
                self.wanted = Some(tint);
                return Ok(());
            }
            (Request::Retint(tint), _) => {
                self.wanted = self.wanted.and(Some(tint));
                return Ok(());
            }
            (Request::Command(command), Some(live)) => return live.command(command),
            (Request::Open(target), _) => {
                (self.opening.target, self.opening.overrides) = (target, Vec::new());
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
                // Another picture of a state that has blown up would only bring the message back.
                self.status.trouble = None;
                return Ok(());
            }
            (Request::Step, _) => {
                self.status.is_running = false;
                self.advance(true)?;
            }
            (Request::Seek(frame), None) => {
                self.status.playback.iter_mut().for_each(|at| at[0] = frame.min(at[1] - 1))
            }
            (Request::Backend(backend), Some(live)) => {
                live.save().and_then(|saved| live.restore(&saved, backend))?;
                self.opening.options = self.opening.options.clone().backend(backend);
            }
            (Request::GoBack, Some(live)) => {
                let Some(saved) = self.saved.iter().flatten().next() else { return Ok(()) };
                live.restore(saved, live.simulation.backend())?;
                Arc::make_mut(&mut self.status.history).retain(|row| row.time() <= saved.time);
                (self.saved[1], self.status.trouble) = (self.saved.iter_mut().find_map(Option::take), None);
            }
            (Request::Record(view), Some(live)) => {
                let (text, is_exact) = live.recording(&view)?;
                let path =
                    keep(&self.scene.as_ref().map_or("scene".into(), |scene| name_of(&scene.0)), &text)
                        .map_err(|error| {
                            Error::input(format!("cannot save the recording in `recordings`: {error}"))
                        })?;
                let caveat = if is_exact {
                    ""
                } else {
                    "\nThis run was wound back or changed its back end, so a replay will drift from it."
                };
                self.note(format!("Saved {0}\nReplay it with: meniscus run {0}{caveat}", path.display()));
            }
            _ => {}
        }
        self.resume();
        Ok(())
    }

    /// By one slice, or if `by_hand` by one step or frame.
    fn advance(&mut self, by_hand: bool) -> Result<(), Error> {
        let (owed, speed) = (self.pace.owed(), self.status.speed);
        self.shown = None;
        let live = match (&mut self.source, &mut self.status.playback) {
            (Some(Source::Live(live)), _) => live,
            (Some(Source::Playback(playback)), Some([frame, count])) => {
                let (times, next) = (playback.times(), (*frame + 1) % *count);
                let gap = if playback.setting.is_fluid { times[next] - times[*frame] } else { 0.0 };
                self.pace.spend(if gap > 0.0 { gap.min(1.0) } else { 1.0 / FRAMES_A_SECOND } / speed);
                *frame = next;
                return Ok(());
            }
            _ => return Ok(()),
        };
        let (started, step, time) = (Instant::now(), live.simulation.step(), live.simulation.time());
        self.chores[1].if_due(|| live.save()).transpose()?.into_iter().for_each(|saved| {
            self.saved = [self.saved[1].take(), Some(saved)];
        });
        match (by_hand, live.setting.is_fluid) {
            (true, _) => live.advance(1, f64::INFINITY)?,
            (_, true) => live.advance(self.batch, time + owed * speed)?,
            _ => live.advance(
                self.batch.min((owed * speed * STEPS_A_SECOND).ceil() as u64).max(1),
                f64::INFINITY,
            )?,
        }
        let (steps, now) = ((live.simulation.step() - step) as f64, live.simulation.time());
        self.batch = ((steps * SLICE / started.elapsed().as_secs_f64()) as u64).clamp(1, 2 * self.batch);
        self.pace.spend(if live.setting.is_fluid { now - time } else { steps / STEPS_A_SECOND } / speed);
        self.meter.note([step as f64 + steps, now]);
        if let Some(row) = self.chores[0].if_due(|| live.simulation.measure()).transpose()? {
            let history = Arc::make_mut(&mut self.status.history);
            history.drain(..history.len().saturating_sub(ROWS - 1));
            history.push_back(row);
        }
        Ok(())
    }

    fn sketch(&mut self) -> Result<(), Error> {
        let (Some(source), Some(setting)) = (&mut self.source, self.status.setting.clone()) else {
            return Ok(());
        };
        let is_offered = |tint: &Tint| setting.tints.contains(tint);
        let Some(tint) = self.wanted.map(|tint| Some(tint).filter(is_offered).unwrap_or(setting.tints[0]))
        else {
            return Ok(());
        };
        if self.shown.replace(tint) == Some(tint) {
            return Ok(());
        }
        let graphics = self.graphics.as_ref();
        let mut order =
            Order { tint, most: graphics.map_or(u32::MAX as usize, Graphics::most_dots), shared: None };
        let sketch = match source {
            Source::Live(live) => {
                let on_the_card = graphics.filter(|_| live.simulation.backend() == Backend::Cuda);
                order.shared = on_the_card.and_then(Graphics::shared).map(|shared| &shared.memory);
                live.sketch(&order)?
            }
            Source::Playback(playback) => {
                playback.sketch(self.status.playback.map_or(0, |at| at[0]), &order)?
            }
        };
        (self.status.time, self.wanted, self.is_unseen) = (sketch.time, None, false);
        lock(&self.board).picture = Some(Picture { sketch, tint, setting });
        self.publish();
        Ok(())
    }
}

/// Writes a new file in `recordings`, and never over an old one.
fn keep(name: &str, text: &str) -> io::Result<PathBuf> {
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
