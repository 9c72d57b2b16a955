//! The simulation's own thread, as the window sees it: requests go in, and a status and pictures come out.

mod pacing;
mod spacing;
mod watch;
mod worker;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use meniscus_engine::view::{Dials, Setting, Sketch, Tint};
use meniscus_engine::{Backend, Command, Observables};

use crate::graphics::Graphics;
use crate::source::Opening;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// A scene's file or name, a run's folder, a trajectory or a structure.
    Open(PathBuf),
    Command(Command),
    Run(bool),
    Step,
    Reset,
    /// In real times for a fluid, or in usual paces.
    Speed(f64),
    Backend(Backend),
    /// Whether a fluid's spacing is chosen for this machine.
    RealTime(bool),
    /// To the last good state.
    GoBack,
    /// With the text of the recording's `view` table.
    Record(String),
    /// To a frame of a playback.
    Seek(usize),
    Dismiss,
    /// Asks for one picture, as soon as there is a new one. The last must have been loaded.
    Picture(Tint),
    /// Changes the tint of the picture that is asked for, if it has not been made yet.
    Retint(Tint),
}

#[derive(Clone, Default)]
pub struct Status {
    /// What was last opened, even if that failed.
    pub target: PathBuf,
    pub setting: Option<Arc<Setting>>,
    /// What the thread is busy with, if it cannot answer.
    pub busy: Option<&'static str>,
    pub is_running: bool,
    pub speed: f64,
    pub real_time: bool,
    pub time: f64,
    pub live: Option<LiveStatus>,
    /// The frame on show, and how many there are.
    pub playback: Option<[usize; 2]>,
    pub trouble: Option<Trouble>,
    /// Something that the user should know, and how many notes came before it.
    pub note: Option<(String, u64)>,
    pub history: Arc<VecDeque<Observables>>,
}

#[derive(Clone)]
pub struct LiveStatus {
    pub step: u64,
    pub particles: u64,
    pub backend: Backend,
    pub device: String,
    /// Why CUDA cannot be used, if it cannot.
    pub no_card: Option<String>,
    pub dials: Dials,
    /// Whether the spacing was chosen for this machine.
    pub is_fitted: bool,
    /// In a second of the clock.
    pub steps_a_second: f64,
    pub time_a_second: f64,
}

#[derive(Clone)]
pub struct Trouble {
    pub message: String,
    /// The time of the last good state, if there is one.
    pub last_good: Option<f64>,
}

pub struct Picture {
    pub sketch: Sketch,
    pub tint: Tint,
    pub setting: Arc<Setting>,
}

#[derive(Default)]
struct Board {
    status: Status,
    picture: Option<Picture>,
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No method waits for a step.
pub struct Session {
    requests: Sender<Request>,
    board: Arc<Mutex<Board>>,
    thread: JoinHandle<()>,
}

impl Session {
    /// `wake` is called whenever there is something new. Without `graphics`, pictures are copied and never thinned.
    pub fn start(opening: Opening, graphics: Option<Graphics>, wake: impl Fn() + Send + 'static) -> Self {
        let ((requests, inbox), board) = (channel(), Arc::<Mutex<Board>>::default());
        let worker = worker::Worker::new(opening, graphics, board.clone(), Box::new(wake));
        Self { requests, board, thread: std::thread::spawn(move || worker.work(&inbox)) }
    }

    pub fn send(&self, request: Request) {
        // If the thread has died, the status says so.
        let _ = self.requests.send(request);
    }

    pub fn status(&self) -> Status {
        let mut status = lock(&self.board).status.clone();
        if self.thread.is_finished() {
            let message = "the simulation has crashed; the terminal has the details".into();
            (status.trouble, status.busy) = (Some(Trouble { message, last_good: None }), None);
        }
        status
    }

    pub fn take_picture(&self) -> Option<Picture> {
        lock(&self.board).picture.take()
    }

    /// Waits for the thread to let go of the card, unless it is in the middle of something long.
    pub fn end(self) {
        let is_busy = self.status().busy.is_some();
        drop(self.requests);
        if !is_busy {
            let _ = self.thread.join();
        }
    }
}
