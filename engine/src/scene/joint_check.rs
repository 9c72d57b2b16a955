//! Lets several ranks check a scene together, so that each reads and places only a part of the atoms.

use std::cell::{Cell, OnceCell};

use crate::base::diagnostic::Diagnostic;
use crate::io::checkpoint::file::checksum;
use crate::io::input::{InputFile, open_stored};
use crate::ranks::Ranks;

pub(crate) const SAME_FILES: &str =
    "every node must see the scene's files and the run's folder under the same paths";

/// One rank may stop early where the others do not, as when it cannot open a file. So the ranks meet between reading
/// any file and doing something together, and once more at the end of the check.
#[derive(Default)]
pub(super) struct JointCheck {
    ranks: Ranks,
    /// How many of the input files the ranks have compared.
    compared: Cell<usize>,
    /// Set once the ranks have parted, with the reason if they know it.
    parting: OnceCell<Option<Diagnostic>>,
}

impl JointCheck {
    pub(super) fn new(ranks: &Ranks) -> Self {
        Self { ranks: ranks.clone(), ..Self::default() }
    }

    /// For work that sends no message, such as reading one's part of a file. Anything else must use [`Self::meet`].
    pub(super) fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The ranks, unless some have stopped, have found another number of `errors`, or see other contents in the `inputs`.
    /// The caller must then stop too.
    pub(super) fn meet(&self, errors: usize, inputs: &[InputFile]) -> Option<&Ranks> {
        if self.parting.get().is_none() && !self.ranks.is_single() {
            let all = self.ranks.all_gather([errors, inputs.len()]);
            let named_by_all = all.iter().map(|own| own[1]).min().unwrap_or(0);
            let mut new = inputs[..named_by_all].iter().skip(self.compared.replace(named_by_all));
            let difference = new.find_map(|input| self.compare(input));
            if difference.is_some() || all.iter().any(|own| *own != all[0]) {
                self.parting.get_or_init(|| difference);
            }
        }
        self.parting.get().is_none().then_some(&self.ranks)
    }

    fn compare(&self, input: &InputFile) -> Option<Diagnostic> {
        let own = open_stored(&input.path).ok().and_then(|file| checksum(file).ok());
        let all = self.ranks.all_gather(own.map_or(u64::MAX, u64::from));
        let other = all.iter().position(|&sum| sum != all[0])?;
        let path = input.path.display();
        let message = match [all[0], all[other]] {
            [u64::MAX, _] => format!("rank {other} can read {path}, but rank 0 cannot"),
            [_, u64::MAX] => format!("rank 0 can read {path}, but rank {other} cannot"),
            _ => format!("ranks 0 and {other} see different contents in {path}"),
        };
        Some(input.key.diagnostic(message, SAME_FILES))
    }

    /// Takes this rank's errors, and returns those that all ranks are to give.
    pub(super) fn finish(&self, own: Vec<Diagnostic>, inputs: &[InputFile]) -> Vec<Diagnostic> {
        self.meet(usize::MAX, inputs);
        let first = self.ranks.first(Some(own).filter(|own| !own.is_empty()));
        match (self.parting.get(), first) {
            (Some(Some(difference)), _) => vec![difference.clone()],
            (_, Some((errors, _))) => errors,
            (Some(None), None) => vec![Diagnostic::new("the ranks have read different files", SAME_FILES)],
            (None, None) => Vec::new(),
        }
    }
}
