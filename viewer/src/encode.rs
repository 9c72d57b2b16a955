//! Writes frames as PNG, GIF or MP4. A file that is there already is replaced only by a finished one.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use color_quant::NeuQuant;
use meniscus_engine::Error;
use meniscus_engine::internal::Raise;

/// In a GIF, a pixel that has changed by no more than this stays as it was.
const UNCHANGED: u8 = 3;
const CLEAR: u8 = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Png,
    Gif,
    Mp4,
}

impl Kind {
    pub fn of(path: &Path) -> Result<Self, Error> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "png" => Ok(Self::Png),
            "gif" => Ok(Self::Gif),
            "mp4" => Ok(Self::Mp4),
            _ => Err(Error::input(format!(
                "cannot tell what {} is to be\nhelp: end its name in .png, .gif or .mp4",
                path.display()
            ))),
        }
    }
}

enum Sink {
    Png(File),
    /// With the colours that the pixels were last given.
    Gif(gif::Encoder<BufWriter<File>>, Vec<u8>),
    Mp4(Child),
}

pub struct Encoder {
    sink: Option<Sink>,
    path: PathBuf,
    draft: PathBuf,
    size: [u32; 2],
    frames_a_second: u32,
    frames: u32,
}

impl Encoder {
    pub fn open(path: &Path, kind: Kind, size: [u32; 2], frames_a_second: u32) -> Result<Self, Error> {
        let draft = path.with_added_extension(format!("{}.part", std::process::id()));
        let refuse =
            |error: &dyn std::fmt::Display| Error::input(format!("cannot write {}: {error}", path.display()));
        if path.is_dir() {
            return Err(refuse(&"it is a folder"));
        }
        if matches!(kind, Kind::Gif) && frames_a_second > 50 {
            return Err(Error::input(
                "a GIF shows at most 50 frames a second\nhelp: lower --fps, or write an .mp4",
            ));
        }
        let file = File::create(&draft).map_err(|error| refuse(&error))?;
        let mut this = Self { sink: None, path: path.into(), draft, size, frames_a_second, frames: 0 };
        this.sink = Some(match kind {
            Kind::Png => Sink::Png(file),
            Kind::Gif => {
                let gif = gif::Encoder::new(BufWriter::new(file), size[0] as u16, size[1] as u16, &[]);
                let mut gif = gif.map_err(|error| refuse(&error))?;
                gif.set_repeat(gif::Repeat::Infinite).map_err(|error| refuse(&error))?;
                Sink::Gif(gif, Vec::new())
            }
            Kind::Mp4 => Sink::Mp4(this.start_ffmpeg().map_err(|error| match error.kind() {
                ErrorKind::NotFound => Error::input(
                    "an MP4 needs ffmpeg, which is not installed\nhelp: install it, or write a .gif",
                ),
                _ => Error::input(format!("cannot start ffmpeg: {error}")),
            })?),
        });
        Ok(this)
    }

    fn start_ffmpeg(&self) -> io::Result<Child> {
        let (size, rate) = (format!("{}x{}", self.size[0], self.size[1]), self.frames_a_second.to_string());
        Command::new("ffmpeg")
            .args([
                "-y",
                "-loglevel",
                "error",
                "-f",
                "rawvideo",
                "-pix_fmt",
                "rgba",
                "-s",
                &size,
                "-r",
                &rate,
                "-i",
                "-",
            ])
            // Players want even edges and this pixel format.
            .args([
                "-vf",
                "pad=ceil(iw/2)*2:ceil(ih/2)*2",
                "-pix_fmt",
                "yuv420p",
                "-crf",
                "18",
                "-movflags",
                "+faststart",
                "-f",
                "mp4",
            ])
            .arg(std::path::absolute(&self.draft)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::failure(format!("cannot write {}: {error}", self.path.display()))
    }

    /// Rows of red, green, blue and alpha.
    pub fn add(&mut self, pixels: &[u8]) -> Result<(), Error> {
        let [width, height] = self.size;
        // A GIF counts in hundredths of a second, so its delays take turns.
        let delay = 100 * (self.frames + 1) / self.frames_a_second - 100 * self.frames / self.frames_a_second;
        self.frames += 1;
        let written = match self.sink.as_mut().expect("it is open until it is finished") {
            Sink::Png(file) => {
                let mut png = png::Encoder::new(file, width, height);
                png.set_color(png::ColorType::Rgb);
                let opaque: Vec<_> =
                    pixels.as_chunks::<4>().0.iter().flat_map(|pixel| &pixel[..3]).copied().collect();
                png.write_header()
                    .and_then(|mut png| png.write_image_data(&opaque).and_then(|()| png.finish()))
                    .map_err(io::Error::other)
            }
            Sink::Gif(gif, shown) => {
                let frame = gif::Frame {
                    delay: delay as u16,
                    dispose: gif::DisposalMethod::Keep,
                    ..changes(pixels, shown, width)
                };
                gif.write_frame(&gif::Frame { width: width as u16, height: height as u16, ..frame })
                    .map_err(io::Error::other)
            }
            Sink::Mp4(ffmpeg) => ffmpeg.stdin.as_mut().map_or(Ok(()), |input| input.write_all(pixels)),
        };
        written.map_err(|error| self.failure(error))
    }

    pub fn finish(mut self) -> Result<(), Error> {
        let closed = match self.sink.take() {
            Some(Sink::Gif(gif, _)) => {
                gif.into_inner().map_err(io::Error::other).and_then(|mut file| file.flush())
            }
            Some(Sink::Mp4(mut ffmpeg)) => ffmpeg.wait().and_then(|status| {
                status.success().then_some(()).ok_or_else(|| io::Error::other("ffmpeg failed"))
            }),
            _ => Ok(()),
        };
        closed.and_then(|()| fs::rename(&self.draft, &self.path)).map_err(|error| self.failure(error))
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        if let Some(Sink::Mp4(mut ffmpeg)) = self.sink.take() {
            let _ = ffmpeg.kill().and_then(|()| ffmpeg.wait());
        }
        let _ = fs::remove_file(&self.draft);
    }
}

/// A frame of the pixels that differ from those `shown`, with a palette of their own and an ordered dither.
fn changes(pixels: &[u8], shown: &mut Vec<u8>, width: u32) -> gif::Frame<'static> {
    const DITHER: [i8; 16] = [-4, 0, -3, 1, 2, -2, 3, -1, -3, 1, -4, 0, 3, -1, 2, -2];
    shown.resize(pixels.len(), 0);
    let (pixels, shown) = (pixels.as_chunks::<4>().0, shown.as_chunks_mut::<4>().0);
    let differs = |a: &[u8; 4], b: &[u8; 4]| a.iter().zip(b).any(|(a, b)| a.abs_diff(*b) > UNCHANGED);
    let changed: Vec<_> = (0..pixels.len()).filter(|&k| k == 0 || differs(&pixels[k], &shown[k])).collect();
    let colors: Vec<_> = changed.iter().flat_map(|&k| pixels[k]).collect();
    let (palette, mut indices) = (
        NeuQuant::new(if changed.len() > 20_000 { 4 } else { 1 }, CLEAR.into(), &colors),
        vec![CLEAR; pixels.len()],
    );
    for k in changed {
        let nudge = DITHER[k / width as usize % 4 * 4 + k % width as usize % 4] / 2;
        (indices[k], shown[k]) =
            (palette.index_of(&pixels[k].map(|part| part.saturating_add_signed(nudge))) as u8, pixels[k]);
    }
    let palette = Some([palette.color_map_rgb(), vec![0; 3]].concat());
    gif::Frame { palette, transparent: Some(CLEAR), buffer: indices.into(), ..Default::default() }
}
