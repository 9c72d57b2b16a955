//! Serializes a long column as its little-endian bytes, in chunks, since a MessagePack byte string holds at
//! most 4 GiB.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserializer, Serializer};
use serde_bytes::{ByteBuf, Bytes};

pub(super) const ITEMS_PER_CHUNK: usize = 1 << 20;
const _: () = assert!(cfg!(target_endian = "little"));

pub(crate) fn serialize<T: Pod, S: Serializer>(column: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer
        .collect_seq(column.chunks(ITEMS_PER_CHUNK).map(|chunk| Bytes::new(bytemuck::cast_slice(chunk))))
}

pub(crate) fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(read_some(deserializer, |_| true)?.0)
}

/// The items whose indices `is_kept` accepts, and the length of the whole column.
pub(super) fn read_some<'de, T: Pod, D: Deserializer<'de>>(
    deserializer: D,
    is_kept: impl Fn(usize) -> bool,
) -> Result<(Vec<T>, usize), D::Error> {
    deserializer.deserialize_seq(ChunkVisitor(is_kept, PhantomData))
}

struct ChunkVisitor<F, T>(F, PhantomData<T>);

impl<'de, F: Fn(usize) -> bool, T: Pod> Visitor<'de> for ChunkVisitor<F, T> {
    type Value = (Vec<T>, usize);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut chunks: A) -> Result<Self::Value, A::Error> {
        let (mut column, mut length) = (Vec::new(), 0);
        while let Some(chunk) = chunks.next_element::<ByteBuf>()? {
            if chunk.len() % size_of::<T>() != 0 {
                return Err(Error::custom("a column ends within an item"));
            }
            let kept = chunk.chunks(size_of::<T>()).zip(length..).filter(|&(_, index)| self.0(index));
            column.extend(kept.map(|(bytes, _)| bytemuck::pod_read_unaligned::<T>(bytes)));
            length += chunk.len() / size_of::<T>();
        }
        Ok((column, length))
    }
}
