//! Loads an MPI library at run time, and calls the nine functions that Meniscus needs.
//!
//! There are three binary interfaces. They differ in their constants, and in whether a handle is a 32-bit integer or a
//! pointer. The values are those of each one's `mpi.h`.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::io::Write;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use libloading::Library;
use meniscus_kernels::layout::Meanwhile;

use super::transport::Transport;

/// The most bytes in one message, since MPI counts in 32 bits.
const MAX_MESSAGE: usize = 1 << 30;
/// A rank that waits polls without a break for this long. It then lets other threads run between polls.
const SPINNING: Duration = Duration::from_micros(20);
/// From then on it may sleep, for this share of the time that it has waited, up to the same limit.
const WAKEFUL: Duration = Duration::from_millis(4);
const SLEEPING_SHARE: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Abi {
    OpenMpi,
    /// Also that of Intel MPI, MVAPICH and Cray MPICH.
    Mpich,
    /// That of MPI 5.0.
    Standard,
}

/// A library that is loaded and not yet initialized.
pub(super) struct MpiLibrary {
    library: Library,
    pub abi: Abi,
}

/// `Handle` is the type of a communicator, a datatype and a request.
struct Mpi<Handle> {
    world: Handle,
    byte: Handle,
    ignored_status: usize,
    isend: unsafe extern "C" fn(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int,
    irecv: unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int,
    iallgather:
        unsafe extern "C" fn(*const u8, c_int, Handle, *mut u8, c_int, Handle, Handle, *mut Handle) -> c_int,
    test: unsafe extern "C" fn(*mut Handle, *mut c_int, usize) -> c_int,
    abort: unsafe extern "C" fn(Handle, c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
}

/// This rank, the number of ranks, and the transport.
pub(super) type Initialized = (usize, usize, Box<dyn Transport>);

impl MpiLibrary {
    pub(super) fn load(name: &OsStr) -> Result<Self, String> {
        let describe = |error: libloading::Error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        };
        let library = open(name).map_err(describe)?;
        let mut this = Self { library, abi: Abi::Mpich };
        this.symbol::<*const c_void>("MPI_Init_thread")
            .map_err(|_| format!("{} is no MPI library", name.display()))?;
        // MPICH's own library has this function too, and gives −1.
        let mut version = [0; 2];
        if let Ok(get) =
            this.symbol::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("MPI_Abi_get_version")
        {
            // SAFETY: it may be called before MPI is initialized, and writes two numbers.
            unsafe { get(&mut version[0], &mut version[1]) };
        }
        if version[0] >= 1 {
            this.abi = Abi::Standard;
        } else if this.symbol::<usize>("ompi_mpi_comm_world").is_ok() {
            this.abi = Abi::OpenMpi;
        }
        Ok(this)
    }

    /// `T` must be the function's type, or for a variable that of an address.
    fn symbol<T: Copy>(&self, name: &str) -> Result<T, String> {
        // SAFETY: the callers give the types of the MPI standard, and the library is never unloaded once it is in use.
        unsafe { self.library.get::<T>(name) }
            .map(|symbol| *symbol)
            .map_err(|_| format!("the MPI library lacks {name}"))
    }

    pub(super) fn initialize(self) -> Result<Initialized, String> {
        let this = std::mem::ManuallyDrop::new(self);
        match this.abi {
            Abi::Mpich => this.initialize_with::<c_int>([0x4400_0000, 0x4c00_010d], 1, 2),
            Abi::Standard => this.initialize_with::<usize>([0x101, 0x247], 0, 2048),
            Abi::OpenMpi => this.initialize_with::<usize>(
                [this.symbol("ompi_mpi_comm_world")?, this.symbol("ompi_mpi_byte")?],
                0,
                2,
            ),
        }
    }

    /// The arguments are `MPI_COMM_WORLD`, `MPI_BYTE`, `MPI_STATUS_IGNORE` and `MPI_THREAD_SERIALIZED`.
    fn initialize_with<Handle: Copy + Default + Send + Sync + 'static>(
        &self,
        [world, byte]: [Handle; 2],
        ignored_status: usize,
        serialized: c_int,
    ) -> Result<Initialized, String> {
        type Init = unsafe extern "C" fn(*mut c_int, *mut *mut *mut c_char, c_int, *mut c_int) -> c_int;
        type Query<Handle> = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
        let mpi = Mpi {
            world,
            byte,
            ignored_status,
            isend: self.symbol("MPI_Isend")?,
            irecv: self.symbol("MPI_Irecv")?,
            iallgather: self.symbol("MPI_Iallgather")?,
            test: self.symbol("MPI_Test")?,
            abort: self.symbol("MPI_Abort")?,
            finalize: self.symbol("MPI_Finalize")?,
        };
        let init: Init = self.symbol("MPI_Init_thread")?;
        let [get_rank, get_size]: [Query<Handle>; 2] =
            [self.symbol("MPI_Comm_rank")?, self.symbol("MPI_Comm_size")?];
        let [mut provided, mut rank, mut count] = [0; 3];
        // SAFETY: these are the standard's signatures, and each call writes one number.
        unsafe {
            if init(null_mut(), null_mut(), serialized, &mut provided) != 0 || provided < serialized {
                return Err("the MPI library cannot be initialized with MPI_THREAD_SERIALIZED".into());
            }
            get_rank(world, &mut rank);
            get_size(world, &mut count);
        }
        Ok((rank as usize, count as usize, Box::new(mpi)))
    }
}

/// Open MPI's plug-ins need the library's symbols to be global.
#[cfg(unix)]
fn open(name: &OsStr) -> Result<Library, libloading::Error> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
    // SAFETY: an MPI library does nothing unsound when it is loaded.
    unsafe { Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL) }.map(Into::into)
}

#[cfg(not(unix))]
fn open(name: &OsStr) -> Result<Library, libloading::Error> {
    // SAFETY: an MPI library does nothing unsound when it is loaded.
    unsafe { Library::new(name) }
}

/// The calls' return values are ignored, since by default MPI ends all ranks after an error.
impl<Handle: Copy + Default> Mpi<Handle> {
    /// This also lets all other messages move on.
    fn is_done(&self, request: &mut Handle) -> bool {
        let mut is_done = 0;
        // SAFETY: the request is under way, and its buffers outlive this call.
        unsafe { (self.test)(request, &mut is_done, self.ignored_status) };
        is_done != 0
    }

    /// MPI's own waiting would keep a core busy that another rank may need. A long message moves only while both ends
    /// poll, so it is not always right to sleep.
    fn wait(&self, requests: &mut [Handle], may_sleep: bool) {
        let started = Instant::now();
        for request in requests {
            while !self.is_done(request) {
                match started.elapsed() {
                    waited if waited > WAKEFUL && may_sleep => {
                        std::thread::sleep(WAKEFUL.min(waited / SLEEPING_SHARE))
                    }
                    waited if waited > SPINNING => std::thread::yield_now(),
                    _ => {}
                }
            }
        }
    }
}

impl<Handle: Copy + Default + Send + Sync> Transport for Mpi<Handle> {
    fn exchange(&self, sends: &[(usize, &[u8])], receives: &mut [(usize, &mut [u8])], meanwhile: Meanwhile) {
        let mut requests = Vec::new();
        let mut request = Handle::default();
        for (rank, room) in receives.iter_mut() {
            for part in room.chunks_mut(MAX_MESSAGE) {
                // SAFETY: the buffer is not touched until `wait` has returned. A panic before that ends the process.
                unsafe {
                    (self.irecv)(
                        part.as_mut_ptr(),
                        part.len() as c_int,
                        self.byte,
                        *rank as c_int,
                        0,
                        self.world,
                        &mut request,
                    )
                };
                requests.push(request);
            }
        }
        for &(rank, bytes) in sends {
            for part in bytes.chunks(MAX_MESSAGE) {
                // SAFETY: as above.
                unsafe {
                    (self.isend)(
                        part.as_ptr(),
                        part.len() as c_int,
                        self.byte,
                        rank as c_int,
                        0,
                        self.world,
                        &mut request,
                    )
                };
                requests.push(request);
            }
        }
        let requests = Mutex::new(requests);
        meanwhile(&|| {
            let Ok(mut requests) = requests.try_lock() else { return };
            while requests.last_mut().is_some_and(|request| self.is_done(request)) {
                requests.pop();
            }
        });
        self.wait(&mut requests.into_inner().expect("a panic ends the process"), false);
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) {
        let length = c_int::try_from(own.len()).expect("long lists are exchanged");
        let mut request = [Handle::default()];
        // SAFETY: `all` has room for every rank's bytes, and both buffers outlive `wait`.
        unsafe {
            (self.iallgather)(
                own.as_ptr(),
                length,
                self.byte,
                all.as_mut_ptr(),
                length,
                self.byte,
                self.world,
                &mut request[0],
            )
        };
        self.wait(&mut request, true);
    }

    fn abort(&self, message: &str) -> ! {
        _ = writeln!(std::io::stderr(), "error: {message}");
        // SAFETY: MPI is initialized.
        unsafe { (self.abort)(self.world, 1) };
        std::process::exit(1)
    }

    fn finalize(&self) {
        // SAFETY: every request is complete, and no call follows.
        unsafe { (self.finalize)() };
    }
}
