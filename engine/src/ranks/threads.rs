//! Ranks that are threads of one process. With them, tests need neither an MPI library nor a launcher.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use meniscus_kernels::layout::Meanwhile;

use super::Ranks;
use super::node::NodeShare;
use super::transport::Transport;

/// By rank. If a rank panics, its channels close, and those that wait for it panic too.
struct Channels {
    to: Mutex<Vec<Sender<Vec<u8>>>>,
    from: Mutex<Vec<Receiver<Vec<u8>>>>,
}

/// The view of each of `count` ranks, which share one node.
pub(crate) fn connect(count: usize) -> Vec<Ranks> {
    let mut senders = vec![Vec::new(); count];
    let channels_to = |_| {
        let channels = senders.iter_mut().map(|own| {
            let (sender, receiver) = channel();
            own.push(sender);
            receiver
        });
        channels.collect()
    };
    let receivers: Vec<Vec<_>> = (0..count).map(channels_to).collect();
    let rank = |(rank, (to, from))| {
        let channels = Channels { to: Mutex::new(to), from: Mutex::new(from) };
        Ranks::new(rank, count, Box::new(channels), NodeShare { rank, count, threads: 1 })
    };
    senders.into_iter().zip(receivers).enumerate().map(rank).collect()
}

impl Transport for Channels {
    fn exchange(&self, sends: &[(usize, &[u8])], receives: &mut [(usize, &mut [u8])], meanwhile: Meanwhile) {
        for &(rank, bytes) in sends.iter().filter(|send| !send.1.is_empty()) {
            self.to.lock().expect("no rank has failed")[rank]
                .send(bytes.to_vec())
                .expect("no rank has failed");
        }
        meanwhile(&|| ());
        for (rank, room) in receives.iter_mut().filter(|receive| !receive.1.is_empty()) {
            let message = self.from.lock().expect("no rank has failed")[*rank].recv();
            room.copy_from_slice(&message.expect("no rank has failed"));
        }
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        let mut receives: Vec<_> = all.chunks_mut(own.len()).enumerate().collect();
        let sends: Vec<_> = (0..receives.len()).map(|rank| (rank, own)).collect();
        self.exchange(&sends, &mut receives, &mut |_| ());
    }

    fn abort(&self, message: &str) -> ! {
        self.to.lock().iter_mut().for_each(|senders| senders.clear());
        panic!("{message}")
    }
}
