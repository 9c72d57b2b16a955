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
    /// Make a frame, and keep it for [`Self::Frame`].
    Capture {
        has_only_positions: bool,
    },
    Frame(FrameOrder),
    /// Save the state, and keep it for [`Self::SendColumns`].
    Save,
    SendColumns,
    /// Drop the simulation.
    End,
    Exit,
}

/// What the first rank needs while it writes a frame. An order with a rank and a range is for that rank alone.
#[derive(Serialize, Deserialize)]
pub(super) enum FrameOrder {
    SendParticles(usize, Range<usize>),
    /// For the ranks that have the names of the atoms with these ids.
    SendLabels(Range<usize>),
    /// Make a part of the free surface, and keep it for the orders below.
    MakeSurface,
    SendPoints(usize, Range<usize>),
    SendTriangles(usize, Range<usize>),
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
