//! Lets several ranks check a scene together, so that each reads and places only a part of the atoms.

use std::cell::Cell;

use crate::base::diagnostic::Diagnostic;
use crate::ranks::Ranks;

pub(crate) const SAME_FILES: &str =
    "every node must see the scene's files and the run's folder under the same paths";

/// One rank may stop early where the others do not, as when it cannot open a file. So the ranks meet between reading
/// any file and doing something together, and once more at the end of the check.
#[derive(Default)]
pub(super) struct JointCheck {
    ranks: Ranks,
    have_parted: Cell<bool>,
}

impl JointCheck {
    pub(super) fn new(ranks: &Ranks) -> Self {
        Self { ranks: ranks.clone(), have_parted: Cell::new(false) }
    }

    /// Only for what each does by itself.
    pub(super) fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The ranks, unless some have stopped or have found another number of `errors`. The caller must then stop too.
    pub(super) fn meet(&self, errors: usize) -> Option<&Ranks> {
        if !self.have_parted.get() {
            self.have_parted.set(self.ranks.all_gather(errors).into_iter().any(|other| other != errors));
        }
        (!self.have_parted.get()).then_some(&self.ranks)
    }

    /// Takes this rank's errors. If it has none, returns those of another.
    pub(super) fn finish(&self, own: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let is_together = self.meet(usize::MAX).is_some();
        match self.ranks.first(Some(own.clone()).filter(|own| !own.is_empty())) {
            Some((mut others, rank)) if own.is_empty() => {
                others[0].message.insert_str(0, &format!("on rank {rank}: "));
                others[0].help = SAME_FILES.into();
                others
            }
            None if !is_together => vec![Diagnostic::new("the ranks have read different files", SAME_FILES)],
            _ => own,
        }
    }
}
