//! Writes XTC frames. The `molly` crate's writer is not used, because it scrambles atoms that are spread over
//! more than about 2,600 nm.
//!
//! Positions are rounded to integers. An atom is stored either *in full*, as its offset from the frame's
//! lower corner, or in a *run*: up to eight atoms after a full one, each as a *short offset* from the one
//! before. The three components of an offset are the digits of one mixed-radix number. The format lets the
//! size of short offsets change within a frame; here each frame has the one size that saves the most bits.

use std::io::{self, Write};

use glam::{DVec3, I64Vec3, IVec3};
use molly::reader::{FIRSTIDX, MAGICINTS};

use super::layout::{MAGIC, MAX_UNCOMPRESSED_ATOMS};
use crate::io::formats::aligned_frame::AlignedFrame;

/// Integer steps per nm: positions are rounded to 0.001 nm, as GROMACS does by default.
const PRECISION: f64 = 1000.0;
/// The largest rounded coordinate, so that the difference of two fits in 31 bits.
const MAX_ROUNDED: f64 = 1e9;
/// If the frame spans more steps than this along an axis, the components of a full offset are stored apart.
const MAX_COMBINED_SIZE: i64 = 0xff_ffff;
const MAX_RUN_LENGTH: usize = 8;
/// The largest size of a short offset, in bits. Beyond this, a run saves next to nothing.
const MAX_SHORT_BITS: usize = 63;

pub(in crate::io::formats) fn write(out: &mut impl Write, aligned: &AlignedFrame) -> io::Result<()> {
    let count = aligned.frame.count();
    let is_huge = count > molly::XTC_1995_MAX_NATOMS;
    let mut words = vec![MAGIC[usize::from(is_huge)], count as u32, aligned.frame.step as u32];
    words.push((aligned.time as f32).to_bits());
    words.extend(aligned.cell.as_mat3().to_cols_array().map(f32::to_bits));
    words.push(count as u32);
    let mut packed = Vec::new();
    if count as u64 <= MAX_UNCOMPRESSED_ATOMS {
        for (_, piece) in aligned.frame.pieces() {
            words.extend(
                aligned.of(&piece).positions().flat_map(|position| position.to_array().map(f32::to_bits)),
            );
        }
    } else {
        // Lower the precision if the farthest atom would overflow.
        // Readers return single precision, so an atom that far out has no finer digits to lose.
        let (low, high) = aligned.extent();
        let precision =
            PRECISION.min(10f64.powf((MAX_ROUNDED / high.max(-low).max_element().abs()).log10().floor()));
        let rounded = |position: DVec3| (position * precision).round().as_ivec3();
        let mut packing = XtcPacking {
            low: rounded(low),
            high: rounded(high),
            short_bits: FIRSTIDX,
            bits: BitWriter::default(),
            last_length: 0,
        };
        for (first, piece) in aligned.frame.pieces() {
            let points: Vec<_> =
                (0..piece.positions.len()).map(|k| rounded(aligned.of(&piece).position(k))).collect();
            if first == 0 {
                packing.choose_short_bits(&points);
            }
            packing.pack(&points);
        }
        packing.bits.push(0, 7);
        packed = packing.bits.bytes;
        words.push((precision as f32).to_bits());
        words.extend([packing.low, packing.high].iter().flat_map(|corner| corner.as_uvec3().to_array()));
        words.push(packing.short_bits as u32);
        words.extend(is_huge.then_some((packed.len() as u64 >> 32) as u32));
        words.push(packed.len() as u32);
        packed.resize(packed.len().next_multiple_of(4), 0);
    }
    words.iter().try_for_each(|word| out.write_all(&word.to_be_bytes()))?;
    out.write_all(&packed)
}

/// The bounds and the offset size with which one frame is compressed.
struct XtcPacking {
    low: IVec3,
    high: IVec3,
    /// The size of a short offset in bits, which is also the index of its radix in the table `MAGICINTS`.
    short_bits: usize,
    bits: BitWriter,
    /// The length of the last run.
    last_length: usize,
}

fn bit_length(value: u128) -> u32 {
    u128::BITS - value.leading_zeros()
}

fn offset(from: IVec3, to: IVec3) -> I64Vec3 {
    to.as_i64vec3() - from.as_i64vec3()
}

impl XtcPacking {
    fn choose_short_bits(&mut self, points: &[IVec3]) {
        let sample = points.windows(2).step_by((points.len() / 1000) | 1);
        let mut gaps: Vec<_> = sample.map(|pair| offset(pair[0], pair[1]).abs().max_element()).collect();
        gaps.sort_unstable();
        let full_bits = i64::from(self.full_bits());
        let saving = |&bits: &usize| {
            gaps.partition_point(|&gap| gap < i64::from(MAGICINTS[bits] / 2)) as i64
                * (full_bits - bits as i64 - 3)
        };
        self.short_bits = (FIRSTIDX..=MAX_SHORT_BITS).rev().max_by_key(saving).unwrap_or(FIRSTIDX);
    }

    fn sizes(&self) -> I64Vec3 {
        offset(self.low, self.high) + 1
    }

    fn full_bits(&self) -> u32 {
        bit_length(self.sizes().to_array().map(|size| size as u128).iter().product())
    }

    fn pack(&mut self, points: &[IVec3]) {
        let sizes = self.sizes();
        let full_bits = self.full_bits();
        let radix = i64::from(MAGICINTS[self.short_bits]);
        let is_near = |from: IVec3, to: IVec3| offset(from, to).abs().max_element() < radix / 2;
        let Self { bits, last_length, .. } = self;
        let mut run = Vec::with_capacity(MAX_RUN_LENGTH);

        let mut rest = points;
        while let [first, others @ ..] = rest {
            // The format swaps the first two atoms of a run: the second is stored in full, and the first as
            // an offset from it. This suits water, whose first atom is the oxygen.
            let second = others.first().filter(|&&second| is_near(second, *first));
            let full = *second.unwrap_or(first);
            run.clear();
            rest = others;
            if second.is_some() {
                run.push(offset(full, *first));
                rest = &others[1..];
                let mut previous = *first;
                while let [next, others @ ..] = rest
                    && run.len() < MAX_RUN_LENGTH
                    && is_near(previous, *next)
                {
                    run.push(offset(previous, *next));
                    previous = *next;
                    rest = others;
                }
            }

            let from_corner = offset(self.low, full);
            if sizes.max_element() > MAX_COMBINED_SIZE {
                (0..3).for_each(|axis| bits.push(from_corner[axis] as u64, bit_length(sizes[axis] as u128)));
            } else {
                bits.push_digits(from_corner, sizes, full_bits);
            }
            bits.push((run.len() != *last_length).into(), 1);
            if run.len() != *last_length {
                // The code is 3 × length + 1, where the remainder of 1 means that short offsets
                // keep their size.
                bits.push(3 * run.len() as u64 + 1, 5);
                *last_length = run.len();
            }
            for &short in &run {
                bits.push_digits(short + radix / 2, I64Vec3::splat(radix), self.short_bits as u32);
            }
        }
    }
}

/// A stream of bits, with the most significant bit of each byte first.
#[derive(Default)]
struct BitWriter {
    bytes: Vec<u8>,
    /// Its lowest `pending_count` bits are those that do not yet fill a byte.
    pending: u64,
    pending_count: u32,
}

impl BitWriter {
    /// Appends `count` bits, at most 32. `value` must fit in them.
    fn push(&mut self, value: u64, count: u32) {
        self.pending = self.pending << count | value;
        self.pending_count += count;
        while self.pending_count >= 8 {
            self.pending_count -= 8;
            self.bytes.push((self.pending >> self.pending_count) as u8);
        }
    }

    /// Appends the mixed-radix number with these digits in `count` bits, lowest byte first.
    fn push_digits(&mut self, digits: I64Vec3, radices: I64Vec3, count: u32) {
        let number = (0..3).fold(0, |sum, axis| sum * radices[axis] as u128 + digits[axis] as u128);
        for done in (0..count).step_by(8) {
            self.push(u64::from((number >> done) as u8), (count - done).min(8));
        }
    }
}
