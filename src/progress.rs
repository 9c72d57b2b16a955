//! Shows a run's progress: a bar on a terminal, and otherwise an occasional plain line.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use meniscus_engine::internal::{grouped, significant};

use crate::print_stderr;

/// Prints one note if set-up takes over three seconds. Dropping the returned guard cancels it.
pub fn announce_slow_setup() -> mpsc::Sender<()> {
    let (guard, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        if dropped.recv_timeout(Duration::from_secs(3)) == Err(mpsc::RecvTimeoutError::Timeout) {
            print_stderr("Placing the particles…");
        }
    });
    guard
}

/// Where a run's messages go.
#[derive(Clone, Copy)]
pub enum Log<'a> {
    Stderr,
    File(&'a File),
}

impl Log<'_> {
    pub fn print(self, line: impl Display) {
        match self {
            Self::Stderr => print_stderr(line),
            Self::File(mut file) => _ = writeln!(file, "{line}"),
        }
    }
}

pub struct ProgressDisplay<'a> {
    log: Log<'a>,
    bar: Option<ProgressBar>,
    started: Instant,
    /// When progress was last shown.
    shown_at: Instant,
    /// The step that was last shown.
    shown_step: u64,
    first_step: u64,
}

impl<'a> ProgressDisplay<'a> {
    pub fn new(log: Log<'a>, first_step: u64) -> Self {
        let style =
            ProgressStyle::with_template("{bar:24} {percent:>3}% {wide_msg}").expect("the template is valid");
        let bar = (matches!(log, Log::Stderr) && io::stderr().is_terminal())
            .then(|| ProgressBar::new(1).with_style(style))
            .filter(|bar| !bar.is_hidden());
        Self {
            log,
            bar,
            started: Instant::now(),
            shown_at: Instant::now(),
            shown_step: first_step,
            first_step,
        }
    }

    pub fn warn(&self, warning: &str) {
        let write = || self.log.print(format_args!("warning: {warning}"));
        self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
    }

    pub fn update(&mut self, step: u64, last_step: u64, particles: u64, stage: Option<&str>) {
        if step == self.first_step {
            self.shown_at = Instant::now();
            return;
        }
        // Lines come less often as a run goes on, so that a day's log stays short.
        let line_interval =
            (self.started.elapsed() / 5).clamp(Duration::from_secs(2), Duration::from_secs(600));
        let elapsed = self.shown_at.elapsed();
        let interval = if self.bar.is_some() { Duration::from_millis(250) } else { line_interval };
        if elapsed < interval && step < last_step {
            return;
        }
        let rate = (step - self.shown_step) as f64 / elapsed.as_secs_f64();
        let left = Duration::try_from_secs_f64((last_step - step) as f64 / rate).unwrap_or_default();
        self.shown_at = Instant::now();
        self.shown_step = step;
        let stage = stage.map_or(String::new(), |name| format!(" ({})", name.replace(char::is_control, " ")));
        let speed = match particles {
            0 => format!("{} steps/s", significant(rate, 3)),
            _ => format!("{} M particle-steps/s", significant(rate * particles as f64 / 1e6, 3)),
        };
        let state = format!("{speed}, {} left{stage}", HumanDuration(left));
        match &self.bar {
            Some(bar) => {
                bar.set_length(last_step);
                bar.set_position(step);
                bar.set_message(state);
            }
            None => self.log.print(format_args!("step {} of {}: {state}", grouped(step), grouped(last_step))),
        }
    }
}

impl Drop for ProgressDisplay<'_> {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
