//! The desktop's own dialog for opening a file. The window goes on drawing while it is open.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

#[derive(Default)]
pub struct FileDialog {
    /// `Some` while the dialog is open.
    answer: Option<Receiver<Option<PathBuf>>>,
}

impl FileDialog {
    /// Opens the dialog, unless it is open. `wake` is called when it closes.
    pub fn show(&mut self, wake: impl FnOnce() + Send + 'static) {
        self.answer.get_or_insert_with(|| {
            let (sender, answer) = channel();
            // macOS makes dialogs only on the window's thread.
            let picked = rfd::AsyncFileDialog::new()
                .set_title("Open a scene, a trajectory or a structure")
                .set_directory(std::env::current_dir().unwrap_or_default())
                .pick_file();
            std::thread::spawn(move || {
                // The window may have closed meanwhile.
                let _ = sender.send(pollster::block_on(picked).map(PathBuf::from));
                wake();
            });
            answer
        });
    }

    /// The file that was chosen, once.
    pub fn take_chosen(&mut self) -> Option<PathBuf> {
        let answer = self.answer.as_ref()?.try_recv();
        self.answer.take_if(|_| answer != Err(TryRecvError::Empty));
        answer.ok()?
    }
}
