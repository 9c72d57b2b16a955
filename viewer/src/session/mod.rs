//! The window's handle on the simulation thread: requests go in, and a status and render frames come out.

mod curves;
mod pacing;
mod spacing;
mod watch;
mod worker;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use meniscus_engine::view::{Controls, FrameStyle, RenderFrame, SceneInfo};
use meniscus_engine::{Backend, Command, Observables};

pub use self::curves::Curve;
use crate::graphics::Graphics;
use crate::source::OpenTarget;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Opens a scene (a file or a built-in name), a run folder, a trajectory or a structure.
    Open(PathBuf),
    Command(Command),
    Run(bool),
    Step,
    Reset,
    /// Sets the target speed: a multiple of real time for a fluid, or else of the default step or frame rate.
    Speed(f64),
    Backend(Backend),
    /// Sets whether a fluid's spacing is chosen so that this machine runs it in real time.
    RealTime(bool),
    /// Restores the last good state.
    Rewind,
    /// Saves a recording. The text is its `view` table.
    Record(String),
    /// Goes to a frame of a playback.
    Seek(usize),
    /// Clears the error message.
    Dismiss,
    /// Asks for one frame, as soon as there is a new one. The previous frame must have been loaded, since the
    /// new one may overwrite its shared buffer.
    Frame(FrameStyle),
    /// Changes the coloring of the requested frame, if that has not been made yet.
    ChangeStyle(FrameStyle),
}

#[derive(Clone, Default)]
pub struct SessionStatus {
    /// What was last opened, even if that failed.
    pub target: PathBuf,
    pub scene_info: Option<Arc<SceneInfo>>,
    /// What the thread is doing, while it cannot answer requests.
    pub busy: Option<&'static str>,
    pub is_running: bool,
    pub speed: f64,
    pub real_time: bool,
    pub time: f64,
    pub live: Option<LiveStatus>,
    pub playback: Option<PlaybackPosition>,
    pub error: Option<SessionError>,
    pub note: Option<Note>,
    /// The latest measurements, for the plots.
    pub history: Arc<VecDeque<Observables>>,
    /// All measurements of the run that is played back.
    pub stored_curves: Arc<[Curve]>,
}

#[derive(Clone, Copy)]
pub struct PlaybackPosition {
    pub frame: usize,
    pub frame_count: usize,
}

/// The latest message for the user.
#[derive(Clone)]
pub struct Note {
    pub text: String,
    /// Counts the notes, so that a repeated text is shown again.
    pub serial: u64,
}

#[derive(Clone)]
pub struct LiveStatus {
    pub step: u64,
    pub particles: u64,
    pub backend: Backend,
    pub device: String,
    /// The back ends that cannot take this run, each with the reason.
    pub unavailable: Vec<(Backend, String)>,
    pub controls: Controls,
    /// Whether the spacing was chosen for this machine.
    pub is_fitted: bool,
    /// Rates are per second of wall-clock time.
    pub steps_per_second: f64,
    pub time_per_second: f64,
}

#[derive(Clone)]
pub struct SessionError {
    pub message: String,
    /// The time of the last good state, if there is one.
    pub last_good: Option<f64>,
}

pub struct SessionFrame {
    pub render_frame: RenderFrame,
    pub style: FrameStyle,
    pub scene_info: Arc<SceneInfo>,
}

/// The latest output of the simulation thread.
#[derive(Default)]
struct Mailbox {
    status: SessionStatus,
    frame: Option<SessionFrame>,
}

fn lock(mailbox: &Mutex<Mailbox>) -> MutexGuard<'_, Mailbox> {
    mailbox.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The handle on the simulation thread. Only `end` waits for it.
pub struct Session {
    requests: Sender<Request>,
    mailbox: Arc<Mutex<Mailbox>>,
    thread: JoinHandle<()>,
}

impl Session {
    /// Starts the thread, which calls `wake` whenever it has a new status or frame. Without `graphics`,
    /// particles are copied to the host and never thinned.
    pub fn start(
        open_target: OpenTarget,
        graphics: Option<Graphics>,
        wake: impl Fn() + Send + 'static,
    ) -> Self {
        let (requests, inbox) = channel();
        let mailbox = Arc::<Mutex<Mailbox>>::default();
        let worker = worker::SessionWorker::new(open_target, graphics, mailbox.clone(), Box::new(wake));
        Self { requests, mailbox, thread: std::thread::spawn(move || worker.run(&inbox)) }
    }

    pub fn send(&self, request: Request) {
        // If the thread has died, `status` reports it.
        let _ = self.requests.send(request);
    }

    pub fn status(&self) -> SessionStatus {
        let mut status = lock(&self.mailbox).status.clone();
        if self.thread.is_finished() {
            let message = "the simulation has crashed; the terminal has the details".into();
            status.error = Some(SessionError { message, last_good: None });
            status.busy = None;
        }
        status
    }

    pub fn take_frame(&self) -> Option<SessionFrame> {
        lock(&self.mailbox).frame.take()
    }

    /// Stops the thread and waits for it to release the GPU, unless it is busy with something long.
    pub fn end(self) {
        let is_busy = self.status().busy.is_some();
        drop(self.requests);
        if !is_busy {
            let _ = self.thread.join();
        }
    }
}
