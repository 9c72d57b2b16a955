//! Writes DCD as NAMD does: little-endian, with the cell as lengths and cosines, and times in AKMA units.

use std::io::{self, Write};

use glam::DVec3;

use super::layout::{FIRST_STEP, FRAMES, HAS_CELL, INTERVAL, LAST_STEP, TIME_STEP, VERSION};
use crate::io::formats::aligned_frame::AlignedFrame;
use crate::io::formats::output::{Array, FileSink, RandomAccess, WriterState};

/// The file offset of the control record's 20 words: after the record marker and `CORD`.
const CONTROL_OFFSET: u64 = 8;
/// Readers take the header's step numbers as signed 32-bit integers.
const MAX_STEP: f64 = i32::MAX as f64;

fn write_record(out: &mut impl Write, contents: &[u8]) -> io::Result<()> {
    write_array(out, Array::new(contents.iter().copied()))
}

fn write_array(out: &mut impl Write, contents: Array) -> io::Result<()> {
    let length = u32::try_from(contents.bytes)
        .map_err(|_| io::Error::other("a DCD frame cannot hold so many atoms"))?
        .to_le_bytes();
    out.write_all(&length)?;
    contents.write_to(out)?;
    out.write_all(&length)
}

/// Overwrites one word of the control record.
fn set_control(out: &mut FileSink, number: usize, value: u32) -> io::Result<()> {
    out.write_at(CONTROL_OFFSET + 4 * number as u64, &value.to_le_bytes())
}

/// Resets the header's frame count to that of `state`. The caller truncates the file.
pub(in crate::io::formats) fn rewind(out: &mut FileSink, state: &WriterState) -> io::Result<()> {
    set_control(out, FRAMES, state.frames as u32)
}

/// Appends a frame, after the header if it is the first, and updates the header's count and times.
pub(in crate::io::formats) fn append(
    out: &mut FileSink,
    state: &mut WriterState,
    aligned: &AlignedFrame,
) -> io::Result<()> {
    let frame = aligned.frame;
    if state.frames == 0 {
        (state.first_step, state.first_time) = (frame.step, aligned.time);
        let mut numbers = [0u32; 20];
        numbers[HAS_CELL] = frame.cell.is_some().into();
        numbers[VERSION] = 24;
        write_record(out, &[b"CORD", bytemuck::bytes_of(&numbers)].concat())?;
        let title = format!("{:80}", "REMARKS Written by Meniscus");
        write_record(out, &[&1u32.to_le_bytes(), title.as_bytes()].concat())?;
        write_record(out, &(frame.count() as u32).to_le_bytes())?;
    }
    if frame.cell.is_some() {
        let [a, b, c] = [0, 1, 2].map(|axis| aligned.cell.col(axis));
        let cosine = |a: DVec3, b: DVec3| a.dot(b) / (a.length() * b.length());
        let cell = [a.length(), cosine(a, b), b.length(), cosine(a, c), cosine(b, c), c.length()];
        write_record(out, bytemuck::bytes_of(&cell))?;
    }
    for axis in 0..3 {
        write_array(out, aligned.array(move |piece, k| piece.position(k)[axis] as f32))?;
    }
    set_times(out, state, aligned)?;
    set_control(out, FRAMES, state.frames as u32 + 1)
}

/// Readers place frame k at the time (first step + k × interval) × time step. The three are chosen so that
/// this is right for the first and the latest frame. The run's own step numbers would give wrong times,
/// because energy minimization advances the step but not the time.
fn set_times(out: &mut FileSink, state: &WriterState, aligned: &AlignedFrame) -> io::Result<()> {
    let gaps = state.frames as f64;
    let (interval, time_step) = if state.frames == 0 {
        (1.0, aligned.time / (aligned.frame.step as f64).clamp(1.0, MAX_STEP))
    } else {
        let steps = aligned.frame.step.saturating_sub(state.first_step) as f64;
        let interval = (steps / gaps).round().clamp(1.0, MAX_STEP);
        (interval, (aligned.time - state.first_time) / gaps / interval)
    };
    let first_step = if time_step > 0.0 { (state.first_time / time_step).round().min(MAX_STEP) } else { 0.0 };
    set_control(out, FIRST_STEP, first_step as u32)?;
    set_control(out, INTERVAL, interval as u32)?;
    set_control(out, LAST_STEP, (first_step + gaps * interval).min(MAX_STEP) as u32)?;
    set_control(out, TIME_STEP, (time_step as f32).to_bits())
}
