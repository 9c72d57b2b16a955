//! Encodes frames as one PNG, as numbered PNGs, or as a GIF or an MP4.
//!
//! The output goes to a temporary file that is renamed when it is complete. An existing file is replaced only
//! with `force`.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use color_quant::NeuQuant;
use meniscus_engine::Error;
use meniscus_runner::temp_file_beside;
use tempfile::TempPath;

use crate::numbered::NumberedName;

/// In a GIF, a pixel whose channels have changed by no more than this keeps its previous color.
const UNCHANGED: u8 = 3;
/// The palette index of such a pixel.
const TRANSPARENT: u8 = 255;

#[derive(Clone, Copy, PartialEq)]
pub enum MediaFormat {
    Png,
    NumberedPngs,
    Gif,
    Mp4,
}

impl MediaFormat {
    pub fn of(path: &Path) -> Result<Self, Error> {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "png" if NumberedName::parse(path).is_some() => Ok(Self::NumberedPngs),
            "png" => Ok(Self::Png),
            "gif" => Ok(Self::Gif),
            "mp4" => Ok(Self::Mp4),
            _ => Err(Error::input(format!(
                "cannot tell the format of {}\nhelp: end its name in .png, .gif or .mp4",
                path.display()
            ))),
        }
    }
}

/// Writes RGBA pixels as a PNG file without transparency.
pub fn write_png(file: impl Write, [width, height]: [u32; 2], pixels: &[u8]) -> io::Result<()> {
    let mut png = png::Encoder::new(file, width, height);
    png.set_color(png::ColorType::Rgb);
    let opaque: Vec<_> = pixels.as_chunks::<4>().0.iter().flat_map(|pixel| &pixel[..3]).copied().collect();
    png.write_header()
        .and_then(|mut png| png.write_image_data(&opaque).and_then(|()| png.finish()))
        .map_err(io::Error::other)
}

/// Checks the output path: it must not be a folder, nor an existing file or link unless `force` is set.
fn check_target(path: &Path, force: bool) -> Result<(), Error> {
    if path.is_dir() {
        return Err(Error::input(format!("cannot write {}: it is a folder", path.display())));
    }
    if !force && path.symlink_metadata().is_ok() {
        return Err(Error::input(format!(
            "{} is there already\nhelp: choose another name with --out; only if that file is no longer wanted, add --force",
            path.display()
        )));
    }
    Ok(())
}

/// Where the frames of a job go.
pub enum Output {
    File(Box<Encoder>),
    /// Each picture is complete on its own, and can be looked at while the rest are drawn.
    Numbered {
        name: NumberedName,
        size: [u32; 2],
        frames: u32,
    },
}

impl Output {
    /// Refuses to replace any file, unless `force` is set.
    pub fn check(path: &Path, force: bool) -> Result<(), Error> {
        match NumberedName::parse(path)
            .filter(|_| matches!(MediaFormat::of(path), Ok(MediaFormat::NumberedPngs)))
        {
            Some(name) => {
                name.existing().into_iter().try_for_each(|number| check_target(&name.path(number), force))
            }
            None => check_target(path, force),
        }
    }

    pub fn open(path: &Path, size: [u32; 2], frames_per_second: u32) -> Result<Self, Error> {
        let format = MediaFormat::of(path)?;
        let Some(name) = NumberedName::parse(path).filter(|_| format == MediaFormat::NumberedPngs) else {
            return Ok(Self::File(Box::new(Encoder::open(path, format, size, frames_per_second)?)));
        };
        std::fs::create_dir_all(&name.folder)
            .map_err(|error| Error::input(format!("cannot write {}: {error}", path.display())))?;
        Ok(Self::Numbered { name, size, frames: 0 })
    }

    /// Appends a frame of RGBA pixels, row by row.
    pub fn add(&mut self, pixels: &[u8], force: bool) -> Result<(), Error> {
        match self {
            Self::File(encoder) => encoder.add(pixels),
            Self::Numbered { name, size, frames } => {
                let mut encoder = Encoder::open(&name.path(*frames), MediaFormat::Png, *size, 1)?;
                *frames += 1;
                encoder.add(pixels).and_then(|()| encoder.finish(force))
            }
        }
    }

    /// Returns a warning if pictures of an earlier, longer movie follow the new ones.
    pub fn finish(self, force: bool) -> Result<Option<String>, Error> {
        match self {
            Self::File(encoder) => encoder.finish(force).map(|()| None),
            Self::Numbered { name, frames, .. } => {
                let first_old = name.existing().into_iter().filter(|&number| number >= frames).min();
                Ok(first_old.map(|number| {
                    format!(
                        "the pictures from {} on are left from an earlier movie",
                        name.path(number).display()
                    )
                }))
            }
        }
    }
}

/// Starts ffmpeg to encode H.264 in 4:2:0 with an even width and height, which every player accepts.
///
/// By default ffmpeg picks whatever codec it was built with, converts colors with the BT.601 matrix, and tags
/// nothing. Players then assume BT.709 for a large picture, which shifts its colors. The pixels are sRGB,
/// which has the primaries of BT.709.
fn start_ffmpeg(file: &Path, size: [u32; 2], frames_per_second: u32) -> io::Result<Child> {
    const FILTERS: &str = "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709:out_range=tv,format=yuv420p,\
                           setparams=color_primaries=bt709:color_trc=bt709";
    let codec = h264_encoder()?;
    Command::new("ffmpeg")
        .args("-y -loglevel error -f rawvideo -pix_fmt rgba".split(' '))
        .args(["-s", &format!("{}x{}", size[0], size[1]), "-r", &frames_per_second.to_string(), "-i", "-"])
        .args(["-vf", FILTERS, "-c:v"])
        .args(codec.split(' '))
        .args("-colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv".split(' '))
        .args("-movflags +faststart -f mp4".split(' '))
        .arg(file)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
}

/// The best H.264 encoder that the installed ffmpeg has, with its quality options.
fn h264_encoder() -> io::Result<&'static str> {
    const ENCODERS: [&str; 2] = ["libx264 -crf 18", "libopenh264 -qmin 16 -qmax 22 -b:v 50M"];
    let listing = Command::new("ffmpeg").args(["-hide_banner", "-encoders"]).output()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let is_listed =
        |encoder: &&str| listing.split_whitespace().any(|word| encoder.split(' ').next() == Some(word));
    ENCODERS.into_iter().find(is_listed).ok_or_else(|| {
        io::Error::other(
            "it has no H.264 encoder\nhelp: install an ffmpeg with libx264 or libopenh264, or write a .gif",
        )
    })
}

enum EncoderSink {
    Png(File),
    /// The encoder, and the RGBA color that each pixel was last written with.
    Gif(gif::Encoder<BufWriter<File>>, Vec<u8>),
    Mp4(Child),
}

pub struct Encoder {
    sink: Option<EncoderSink>,
    path: PathBuf,
    /// The temporary file, which is deleted if the encoder is dropped unfinished.
    temp_file: Option<TempPath>,
    size: [u32; 2],
    frames_per_second: u32,
    frames: u32,
}

impl Encoder {
    fn open(path: &Path, format: MediaFormat, size: [u32; 2], frames_per_second: u32) -> Result<Self, Error> {
        let refuse =
            |error: &dyn std::fmt::Display| Error::input(format!("cannot write {}: {error}", path.display()));
        if matches!(format, MediaFormat::Gif) && frames_per_second > 50 {
            return Err(Error::input(
                "a GIF shows at most 50 frames a second\nhelp: lower --fps, or write an .mp4",
            ));
        }
        let (file, temp_file) = temp_file_beside(path).map_err(|error| refuse(&error))?.into_parts();
        let sink = Some(match format {
            MediaFormat::Png | MediaFormat::NumberedPngs => EncoderSink::Png(file),
            MediaFormat::Gif => {
                let gif = gif::Encoder::new(BufWriter::new(file), size[0] as u16, size[1] as u16, &[]);
                let mut gif = gif.map_err(|error| refuse(&error))?;
                gif.set_repeat(gif::Repeat::Infinite).map_err(|error| refuse(&error))?;
                EncoderSink::Gif(gif, Vec::new())
            }
            MediaFormat::Mp4 => {
                EncoderSink::Mp4(start_ffmpeg(&temp_file, size, frames_per_second).map_err(|error| {
                    match error.kind() {
                        ErrorKind::NotFound => Error::input(
                            "an MP4 needs ffmpeg, which is not installed\nhelp: install it, or write a .gif",
                        ),
                        _ => Error::input(format!("cannot start ffmpeg: {error}")),
                    }
                })?)
            }
        });
        Ok(Self { sink, path: path.into(), temp_file: Some(temp_file), size, frames_per_second, frames: 0 })
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::cannot_write(&self.path, error)
    }

    fn add(&mut self, pixels: &[u8]) -> Result<(), Error> {
        let [width, height] = self.size;
        // GIF delays are whole hundredths of a second, so they alternate to give the right mean frame rate.
        let delay =
            100 * (self.frames + 1) / self.frames_per_second - 100 * self.frames / self.frames_per_second;
        self.frames += 1;
        let written = match self.sink.as_mut().expect("the sink is open until `finish`") {
            EncoderSink::Png(file) => write_png(file, [width, height], pixels),
            EncoderSink::Gif(gif, shown) => {
                let frame = gif::Frame {
                    delay: delay as u16,
                    dispose: gif::DisposalMethod::Keep,
                    ..delta_frame(pixels, shown, width)
                };
                gif.write_frame(&gif::Frame { width: width as u16, height: height as u16, ..frame })
                    .map_err(io::Error::other)
            }
            EncoderSink::Mp4(ffmpeg) => ffmpeg.stdin.as_mut().map_or(Ok(()), |input| input.write_all(pixels)),
        };
        written.map_err(|error| self.failure(error))
    }

    fn finish(mut self, force: bool) -> Result<(), Error> {
        let closed = match self.sink.take() {
            Some(EncoderSink::Gif(gif, _)) => {
                gif.into_inner().map_err(io::Error::other).and_then(|mut file| file.flush())
            }
            Some(EncoderSink::Mp4(mut ffmpeg)) => ffmpeg.wait().and_then(|status| {
                status.success().then_some(()).ok_or_else(|| io::Error::other("ffmpeg failed"))
            }),
            _ => Ok(()),
        };
        closed.map_err(|error| self.failure(error))?;
        // A file may have appeared while the frames were drawn.
        check_target(&self.path, force)?;
        let temp_file = self.temp_file.take().expect("`finish` consumes the encoder");
        temp_file.persist(&self.path).map_err(|error| self.failure(error.into()))
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        if let Some(EncoderSink::Mp4(mut ffmpeg)) = self.sink.take() {
            let _ = ffmpeg.kill().and_then(|()| ffmpeg.wait());
        }
    }
}

/// A GIF frame of only the pixels that differ from `shown`, with its own palette and an ordered dither.
/// Updates `shown`.
fn delta_frame(pixels: &[u8], shown: &mut Vec<u8>, width: u32) -> gif::Frame<'static> {
    const DITHER: [i8; 16] = [-4, 0, -3, 1, 2, -2, 3, -1, -3, 1, -4, 0, 3, -1, 2, -2];
    shown.resize(pixels.len(), 0);
    let pixels = pixels.as_chunks::<4>().0;
    let shown = shown.as_chunks_mut::<4>().0;
    let differs = |a: &[u8; 4], b: &[u8; 4]| a.iter().zip(b).any(|(a, b)| a.abs_diff(*b) > UNCHANGED);
    let changed: Vec<_> = (0..pixels.len()).filter(|&k| k == 0 || differs(&pixels[k], &shown[k])).collect();
    let colors: Vec<_> = changed.iter().flat_map(|&k| pixels[k]).collect();
    let palette = NeuQuant::new(if changed.len() > 20_000 { 4 } else { 1 }, TRANSPARENT.into(), &colors);
    let mut indices = vec![TRANSPARENT; pixels.len()];
    for k in changed {
        let nudge = DITHER[k / width as usize % 4 * 4 + k % width as usize % 4] / 2;
        indices[k] = palette.index_of(&pixels[k].map(|part| part.saturating_add_signed(nudge))) as u8;
        shown[k] = pixels[k];
    }
    let palette = Some([palette.color_map_rgb(), vec![0; 3]].concat());
    gif::Frame { palette, transparent: Some(TRANSPARENT), buffer: indices.into(), ..Default::default() }
}
