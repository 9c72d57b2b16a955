//! Lets several ranks check a scene together, so that each places only a part of the atoms for its selections.

use std::cell::OnceCell;

use crate::ranks::Ranks;

/// One rank may stop early where the others do not, as when it cannot open a file. So each says exactly once whether it
/// is ready to place atoms: when it meets the first selection, or else at the end of the check.
#[derive(Default)]
pub(super) struct JointCheck {
    ranks: Ranks,
    are_all_ready: OnceCell<bool>,
}

impl JointCheck {
    pub(super) fn new(ranks: &Ranks) -> Self {
        Self { ranks: ranks.clone(), are_all_ready: OnceCell::new() }
    }

    /// The ranks that place the atoms together, if there are several and all are ready. Only the first call's
    /// `is_ready` counts.
    pub(super) fn ranks(&self, is_ready: bool) -> Option<&Ranks> {
        let are_all_ready =
            self.are_all_ready.get_or_init(|| !self.ranks.is_single() && !self.ranks.any(!is_ready));
        are_all_ready.then_some(&self.ranks)
    }

    pub(super) fn finish(&self) {
        self.ranks(false);
    }

    pub(super) fn writes_files(&self) -> bool {
        self.ranks.rank() == 0
    }
}
