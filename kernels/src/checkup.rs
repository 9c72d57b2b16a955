//! What cards there are, and how fast one moves memory.

use std::sync::Arc;
use std::time::Instant;

use cust::device::Device;
use cust::sys;

use crate::buffer::Buffer;
use crate::card::Card;
use crate::error::{Doing, Result};

/// Larger than any card's cache.
const SAMPLE_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct Checkup {
    /// The newest CUDA version that the driver supports.
    pub cuda: (i32, i32),
    /// The name and the bytes of each visible card. The rest is of the first.
    pub cards: Vec<(String, usize)>,
    pub free_bytes: usize,
    /// Bytes a second, to and from ordinary host memory, and read plus written by a copy on the card.
    pub upload: f64,
    pub download: f64,
    pub on_card: f64,
}

impl Checkup {
    pub fn of(card: &Arc<Card>) -> Result<Self> {
        const DOING: &str = "listing the cards";
        let (version, free_bytes) = (cust::CudaApiVersion::get().doing(DOING)?, card.free_bytes()?);
        let describe =
            |index| Device::get_device(index).and_then(|device| Ok((device.name()?, device.total_memory()?)));
        let cards =
            Device::num_devices().and_then(|count| (0..count).map(describe).collect()).doing(DOING)?;

        let bytes = SAMPLE_BYTES.min(free_bytes / 4);
        let (mut host, mut from, to) =
            (vec![1u8; bytes], Buffer::zeroed(card, bytes)?, Buffer::<u8>::zeroed(card, bytes)?);
        let best_of_three = |copy: &mut dyn FnMut() -> Result<()>| {
            (0..3).try_fold(0.0, |best: f64, _| {
                let started = card.wait().map(|()| Instant::now())?;
                copy().and_then(|()| card.wait())?;
                Result::Ok(best.max(bytes as f64 / started.elapsed().as_secs_f64()))
            })
        };
        let upload = best_of_three(&mut || from.upload(&host))?;
        let download = best_of_three(&mut || from.download_into(&mut host))?;
        let copy = |_| {
            // SAFETY: both buffers hold `bytes`.
            unsafe { sys::cuMemcpyDtoDAsync_v2(to.address(), from.address(), bytes, card.stream.as_inner()) }
                .doing("copying on the card")
        };
        let on_card = 2.0 * 16.0 * best_of_three(&mut || (0..16).try_for_each(copy))?;
        Ok(Self { cuda: (version.major(), version.minor()), cards, free_bytes, upload, download, on_card })
    }
}
