//! A card, and memory on it that a renderer shares. Each solver's `cuda.rs` steps on it.

use std::sync::Arc;

use meniscus_kernels::{Card, Checkup};
use serde_json::{Value, json};

use crate::error::Lack;
use crate::space::Crowding;

#[derive(Clone)]
pub(crate) struct Gpu(pub Arc<Card>);

/// Memory that a renderer owns and the card writes.
pub struct SharedMemory(pub(crate) meniscus_kernels::SharedMemory);

impl SharedMemory {
    /// That of the card, if there is one, as Vulkan gives it.
    pub fn card_uuid() -> Option<[u8; 16]> {
        Card::open(None).and_then(|card| card.uuid()).ok()
    }

    /// # Safety
    /// `descriptor` is an opaque file descriptor of a dedicated Vulkan allocation of `bytes` on the card.
    /// It is no longer the caller's, even after an error.
    pub unsafe fn import(descriptor: i32, bytes: usize) -> Result<Self, String> {
        // SAFETY: the contract is the same.
        let import = |card| unsafe { meniscus_kernels::SharedMemory::import(&card, descriptor, bytes) };
        Card::open(None).and_then(import).map(Self).map_err(|error| error.to_string())
    }
}

impl Gpu {
    /// The error says in one line why there is no usable card.
    pub(crate) fn open(shared_bytes: Option<u32>) -> Result<Self, String> {
        Card::open(shared_bytes).map(Self).map_err(|error| error.to_string())
    }

    pub(crate) fn examine() -> Result<Value, Lack> {
        let Checkup { cuda, cards, free_bytes, upload, download, on_card } = Card::open(None)
            .and_then(|card| Checkup::of(&card))
            .map_err(|error| Lack { cause: error.to_string(), remedy: error.remedy().into() })?;
        let cards: Vec<_> =
            cards.iter().map(|(name, bytes)| json!({ "name": name, "memory_bytes": bytes })).collect();
        Ok(json!({
            "cuda_version": format!("{}.{}", cuda.0, cuda.1),
            "cards": cards,
            "free_bytes": free_bytes,
            "bytes_per_second": { "to_card": upload, "from_card": download, "on_card": on_card },
        }))
    }

    pub(crate) fn count() -> usize {
        Card::count()
    }

    pub(crate) fn profile(&self) {
        self.0.profile();
    }

    pub(crate) fn name(&self) -> &str {
        self.0.name()
    }

    pub(crate) fn free_bytes(&self) -> f64 {
        self.0.free_bytes().unwrap_or(0) as f64
    }

    /// The largest tiles, up to `most` particles, that still give every multiprocessor a few.
    pub(crate) fn tile_size(&self, crowding: Crowding, most: u32) -> u32 {
        let share = crowding.particles / self.0.processors();
        [512, 256, 128].into_iter().find(|&target| target <= most && share >= 3 * target / 2).unwrap_or(64)
    }
}
