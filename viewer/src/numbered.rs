//! The names of a movie that is written as numbered pictures, such as `frames/pool-%04d.png`.

use std::path::{Path, PathBuf};

/// A file name in which `%d`, or `%04d` for at least four digits, stands for the frame's number, as in ffmpeg.
#[derive(Clone)]
pub struct NumberedName {
    pub folder: PathBuf,
    before: String,
    digits: usize,
    after: String,
}

impl NumberedName {
    /// `None` if the file's name has no place for a number.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.match_indices('%').find_map(|(at, _)| {
            let (width, after) = name[at + 1..].split_once('d')?;
            let digits = if width.is_empty() { 1 } else { width.parse::<u8>().ok()?.into() };
            let folder = path.parent()?.into();
            Some(Self { folder, before: name[..at].into(), digits, after: after.into() })
        })
    }

    pub fn path(&self, number: u32) -> PathBuf {
        self.folder.join(format!("{}{number:02$}{}", self.before, self.after, self.digits))
    }

    /// The numbers of the frames that are in the folder already.
    pub fn existing(&self) -> Vec<u32> {
        let entries = Path::new(".").join(&self.folder).read_dir().into_iter().flatten().flatten();
        let number = |name: &str| {
            let number = name.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse().ok()?;
            self.path(number).ends_with(name).then_some(number)
        };
        entries.filter_map(|entry| number(entry.file_name().to_str()?)).collect()
    }
}
