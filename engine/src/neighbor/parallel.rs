//! Lets the threads of a pool write without waiting for each other: to disjoint parts of one slice, or each
//! to its own scratch space.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A mutable slice that several threads write at once, in disjoint parts that `split_at_mut` cannot express.
pub(crate) struct DisjointSlice<'a, T> {
    first: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the items are reached only through `part`, whose callers keep the parts disjoint.
unsafe impl<T: Send> Sync for DisjointSlice<'_, T> {}

impl<'a, T> DisjointSlice<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Self { first: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// The items in `range`. Panics if that is out of bounds.
    ///
    /// # Safety
    /// No two parts that are alive at the same time may overlap.
    #[inline(always)]
    pub(crate) unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is in bounds, and the caller guarantees exclusive access to it.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(range.start), range.len()) }
    }
}

/// Units of parallel work, tiles or strips, of which no two own the same particle.
///
/// Writes through a [`DisjointSlice`] depend on that, so code outside `neighbor` can only read the units.
pub(crate) struct Partition<T>(pub(super) Vec<T>);

impl<T> Deref for Partition<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// One value of scratch space for each thread of the pool in which it was created.
pub(crate) struct PerThread<T>(Vec<Padded<T>>);

/// Aligned so that two threads' values never share a cache line.
#[repr(align(128))]
struct Padded<T>(Mutex<T>);

impl<T: Default> PerThread<T> {
    pub(crate) fn new() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Padded(Mutex::default())).collect())
    }

    pub(crate) fn each(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|padded| padded.0.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    /// The calling thread's value. Do not start parallel work while holding it: work stealing could bring the
    /// same thread back here, where it would deadlock.
    pub(crate) fn get(&self) -> MutexGuard<'_, T> {
        self.0[rayon::current_thread_index().unwrap_or(0)].0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
