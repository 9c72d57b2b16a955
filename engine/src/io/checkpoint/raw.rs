//! Serializes a long column as its little-endian bytes, in chunks, since a MessagePack byte string holds at
//! most 4 GiB.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserializer, Serializer};
use serde_bytes::{ByteBuf, Bytes};

const ITEMS_PER_CHUNK: usize = 1 << 20;
const _: () = assert!(cfg!(target_endian = "little"));

pub(crate) fn serialize<T: Pod, S: Serializer>(column: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer
        .collect_seq(column.chunks(ITEMS_PER_CHUNK).map(|chunk| Bytes::new(bytemuck::cast_slice(chunk))))
}

pub(crate) fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_seq(ChunkVisitor(PhantomData))
}

struct ChunkVisitor<T>(PhantomData<T>);

impl<'de, T: Pod> Visitor<'de> for ChunkVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a column")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut chunks: A) -> Result<Vec<T>, A::Error> {
        let mut column = Vec::new();
        while let Some(chunk) = chunks.next_element::<ByteBuf>()? {
            if chunk.len() % size_of::<T>() != 0 {
                return Err(Error::custom("a column ends within an item"));
            }
            column.extend(chunk.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        }
        Ok(column)
    }
}
