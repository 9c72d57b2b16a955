//! Makes a renderer's dots on the card: the launcher of `cuda/paint.cu`.

use std::sync::Arc;

use crate::buffer::Buffer;
use crate::card::Card;
use crate::error::Result;
use crate::launch::{Kernel, Program, argument};
use crate::layout::paint::{Dot, Dots, Easel, SAMPLES};
use crate::neighbor::Space;
use crate::shared::SharedMemory;

/// The dots, and the sampled values. Those of particles that are gone or not kept are NaN.
pub type Painted = (Dots, Vec<f32>);

/// Holds nothing until it is first used, so a batch run pays nothing for it.
#[derive(Default)]
pub(crate) struct Painter(Option<Tools>);

struct Tools {
    kernel: Kernel,
    /// The number of dots, then the bits of the samples.
    tally: Buffer<u32>,
    dots: Buffer<Dot>,
    dyes: Buffer<f32>,
    dyes_uploaded: usize,
}

impl Painter {
    /// `dyes` are by number, and may only have grown since the last call.
    pub(crate) fn paint(
        &mut self,
        card: &Arc<Card>,
        (space, count): (Space, usize),
        easel: &Easel,
        dyes: &[f32],
        shared: Option<&SharedMemory>,
    ) -> Result<Painted> {
        card.bind()?;
        let tools = match &mut self.0 {
            Some(tools) => tools,
            none => none.insert(Tools {
                kernel: Kernel::find(&Program::load(card, include_str!("../ptx/paint.ptx"))?, "paint")?,
                tally: Buffer::zeroed(card, 1 + SAMPLES)?,
                dots: Buffer::zeroed(card, 0)?,
                dyes: Buffer::zeroed(card, 0)?,
                dyes_uploaded: 0,
            }),
        };
        if tools.dyes.len() < dyes.len() {
            tools.dyes.resize(dyes.len() + dyes.len() / 4)?;
            tools.dyes_uploaded = 0;
        }
        tools.dyes.upload_at(tools.dyes_uploaded, &dyes[tools.dyes_uploaded..])?;
        tools.dyes_uploaded = dyes.len();

        let room = shared.map_or(usize::MAX, |shared| shared.bytes() / size_of::<Dot>());
        let most = count.min(easel.most as usize).min(room);
        if shared.is_none() && tools.dots.len() < most {
            tools.dots.resize(most + most / 8)?;
        }
        let mut tally = vec![f32::NAN.to_bits(); 1 + SAMPLES];
        tally[0] = 0;
        tools.tally.upload(&tally)?;
        let (space, easel) = (space.with_count(count), Easel { most: most as u32, ..*easel });
        let [dyes, dots, sums] = [
            tools.dyes.address(),
            shared.map_or(tools.dots.address(), SharedMemory::address),
            tools.tally.address(),
        ];
        let arguments =
            [argument(&space), argument(&easel), argument(&dyes), argument(&dots), argument(&sums)];
        // SAFETY: the arguments match, there is room for `most` dots, and every fluid particle has a dye.
        unsafe { tools.kernel.launch(tools.kernel.grid(256, 0, count.div_ceil(256))?, &arguments) }?;
        tools.tally.download_into(&mut tally)?;
        let made = most.min(tally[0] as usize);
        let dots = if shared.is_some() { Dots::Shared(made) } else { Dots::Host(tools.dots.download(made)?) };
        Ok((dots, tally[1..].iter().copied().map(f32::from_bits).collect()))
    }
}
