//! What the first rank tells the others to do.

use std::ffi::OsString;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::command::Command;
use super::error::{ErrorKind, Result};
use crate::ranks::{Ranks, Traffic};
use crate::scene::sent::SentScene;

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Check a scene, and keep it for [`Self::Prepare`].
    Check(SentScene),
    /// Place the particles of that scene, or read them from a checkpoint.
    Prepare {
        checkpoint: Option<OsString>,
        backend: String,
    },
    Start,
    Advance {
        steps: u64,
        until: f64,
    },
    Measure,
    Apply(Command),
    /// Make a frame, and keep it for [`Self::SendPiece`].
    Capture {
        has_only_positions: bool,
    },
    /// That rank sends these particles of its frame.
    SendPiece {
        rank: usize,
        particles: Range<usize>,
    },
    /// Save the state, and keep it for [`Self::SendColumns`].
    Save,
    SendColumns,
    /// Drop the simulation.
    End,
    Exit,
}

impl Order {
    /// On a single rank this does nothing.
    pub(super) fn send(self, ranks: &Ranks) {
        ranks.first(Some(self));
    }

    pub(super) fn receive(ranks: &Ranks) -> Self {
        ranks.first(None).expect("the first rank has sent one").0
    }
}

/// What every rank reports after [`Order::Advance`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RankStatus {
    /// 1 if a signal has asked it to stop.
    pub is_stopped: u64,
    pub peak_device_bytes: u64,
    pub traffic: Traffic,
}

/// The ranks agree on every other error, so they can go on together. A GPU fails on one rank alone, while the others
/// wait for it.
pub(super) fn abort_if_device_failed<T>(ranks: &Ranks, outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Device && !ranks.is_single() => ranks.abort(error),
        outcome => outcome,
    }
}
