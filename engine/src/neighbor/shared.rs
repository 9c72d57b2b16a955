//! Two ways for the threads of a pool to write without waiting for each other.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A slice of which several threads write separate parts that do not follow in order.
pub(crate) struct Scattered<'a, T> {
    first: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it only hands out parts, and the callers of `part` keep those disjoint.
unsafe impl<T: Send> Sync for Scattered<'_, T> {}

impl<'a, T> Scattered<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Self { first: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No two parts that are alive at the same time may overlap.
    #[inline(always)]
    pub(crate) unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is in bounds, and the caller has it alone.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(range.start), range.len()) }
    }
}

/// Scratch space for each thread of the pool in which it was made.
pub(crate) struct PerThread<T>(Vec<Padded<T>>);

#[repr(align(128))]
struct Padded<T>(Mutex<T>);

impl<T: Default> PerThread<T> {
    pub(crate) fn new() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Padded(Mutex::default())).collect())
    }

    pub(crate) fn each(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|padded| padded.0.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    /// The holder must not start parallel work, which could bring this thread here again.
    pub(crate) fn get(&self) -> MutexGuard<'_, T> {
        self.0[rayon::current_thread_index().unwrap_or(0)].0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
