//! A shader module with the buffers that only it uses, which are its second bind group.

use std::sync::Arc;

use wgpu::{BindGroup, Buffer};

use super::context::WgpuContext;
use super::error::Result;
use super::shaders::Module;
use super::twin::{Twin, to_words};

/// The storage buffers of a program, by their bindings. Shaders write only the outputs.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Tables = 1,
    Structs,
    Inputs,
    Outputs,
}

impl Slot {
    fn contents(self) -> &'static str {
        match self {
            Self::Tables => "the tables of the potentials or the solids",
            Self::Structs => "the solids and the gauges",
            Self::Inputs => "the inputs of a step",
            Self::Outputs => "the results",
        }
    }
}

pub(super) struct Program {
    pub module: Module,
    context: Arc<WgpuContext>,
    /// The arguments, then the slots.
    buffers: [Buffer; 5],
    pub group: BindGroup,
    /// The arguments that were last uploaded.
    arguments: Vec<u32>,
}

impl Program {
    pub(super) fn new(context: &Arc<WgpuContext>, module: Module) -> Result<Self> {
        // A buffer must hold at least one item of the array that a shader declares in it.
        let small = |slot: Slot| context.storage(slot.contents(), 256);
        let buffers = [
            context.uniform()?,
            small(Slot::Tables)?,
            small(Slot::Structs)?,
            small(Slot::Inputs)?,
            small(Slot::Outputs)?,
        ];
        let group = context.bind_group(1, buffers.each_ref());
        Ok(Self { module, context: context.clone(), buffers, group, arguments: Vec::new() })
    }

    /// Like every upload, this takes effect before the next submission.
    pub(super) fn set_arguments(&mut self, arguments: impl Twin) {
        let words = to_words(&[arguments]);
        if words != self.arguments {
            self.context.queue.write_buffer(&self.buffers[0], 0, bytemuck::cast_slice(&words));
            self.arguments = words;
        }
    }

    pub(super) fn buffer(&self, slot: Slot) -> &Buffer {
        &self.buffers[slot as usize]
    }

    /// Puts a new buffer of zeros in a slot.
    pub(super) fn replace(&mut self, slot: Slot, bytes: usize) -> Result<()> {
        self.buffers[slot as usize] =
            self.context.storage(slot.contents(), bytes.next_multiple_of(16) as u64)?;
        self.group = self.context.bind_group(1, self.buffers.each_ref());
        Ok(())
    }

    /// Makes room for `bytes`. Returns whether that has lost the slot's contents.
    pub(super) fn reserve(&mut self, slot: Slot, bytes: usize) -> Result<bool> {
        let size = self.buffer(slot).size() as usize;
        if size < bytes {
            self.replace(slot, bytes.max((size + size / 4).min(self.context.max_buffer_size() as usize)))?;
        }
        Ok(size < bytes)
    }

    pub(super) fn upload<T: bytemuck::Pod>(&mut self, slot: Slot, items: &[T]) -> Result<()> {
        self.reserve(slot, size_of_val(items))?;
        self.context.queue.write_buffer(self.buffer(slot), 0, bytemuck::cast_slice(items));
        Ok(())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.buffers.iter().map(Buffer::size).sum()
    }
}
