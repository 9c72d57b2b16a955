//! What carries bytes between ranks: MPI, or for tests the memory that threads share.

use meniscus_kernels::layout::Meanwhile;

/// One thread of a rank uses it at a time.
pub(super) trait Transport: Send + Sync {
    /// Sends to some ranks and receives from some, and returns when all that is complete. `meanwhile` runs in between.
    /// Messages between two ranks arrive in order, and each must be as long as its receiver expects. Empty ones are
    /// left out.
    fn exchange(&self, sends: &[(usize, &[u8])], receives: &mut [(usize, &mut [u8])], meanwhile: Meanwhile);

    /// Fills `all` with the bytes of every rank, in order. It may have to wait for long.
    fn all_gather(&self, own: &[u8], all: &mut [u8]);

    fn abort(&self, message: &str) -> !;

    fn finalize(&self) {}
}
