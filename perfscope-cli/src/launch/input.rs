//! The standard input of the runs. Each gets the same bytes.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::system;
use crate::exit::Error;

pub enum Input {
    Nothing,
    /// Opened for each run, as `--prepare` may have made it anew.
    Named(PathBuf),
    /// With the position at which it was given to us.
    File(File, u64),
    Stream(Arc<Spool>),
}

/// A pipe can be read only once, so what was read from it is kept. It may have no end, so it is read
/// only a little ahead of the run.
pub struct Spool {
    /// `None` after the end of the input. This lock is taken before `kept`.
    source: Mutex<Option<File>>,
    kept: Mutex<File>,
    failure: Mutex<Option<io::Error>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Input {
    /// From `--input`, or else from our own standard input.
    pub fn new(path: Option<&Path>) -> Result<Self, Error> {
        match path.filter(|path| *path != Path::new("-")) {
            Some(path) if path == Path::new("null") => Ok(Self::Nothing),
            Some(path) if path.is_file() || !path.exists() => Ok(Self::Named(path.to_owned())),
            Some(path) => {
                File::open(path).and_then(Self::of).map_err(|error| Error::in_file(path, error))
            }
            None => system::own_input().map_or(Ok(Self::Nothing), Self::of).map_err(|error| {
                Error::BadInput(format!("cannot read the standard input: {error}"))
            }),
        }
    }

    fn of(mut file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if file.is_terminal() || system::is_null_device(&metadata) {
            return Ok(Self::Nothing);
        }
        if metadata.is_file() {
            return file.stream_position().map(|start| Self::File(file, start));
        }
        let (source, kept) = (Mutex::new(Some(file)), Mutex::new(tempfile::tempfile()?));
        Ok(Self::Stream(Arc::new(Spool { source, kept, failure: Mutex::default() })))
    }

    pub fn for_next_run(&self) -> io::Result<Stdio> {
        match self {
            Self::Nothing => Ok(Stdio::null()),
            Self::Named(path) => File::open(path)
                .map(Stdio::from)
                .map_err(|error| io::Error::other(format!("{}: {error}", path.display()))),
            Self::File(file, start) => {
                let mut file = file.try_clone()?;
                file.seek(SeekFrom::Start(*start))?;
                Ok(file.into())
            }
            Self::Stream(spool) => {
                let ((reader, mut writer), spool) = (io::pipe()?, spool.clone());
                // It is not joined: it may be waiting for input that the run never asked for.
                std::thread::Builder::new().spawn(move || {
                    if let Err(error) = spool.feed(&mut writer) {
                        *lock(&spool.failure) = Some(error);
                    }
                })?;
                Ok(reader.into())
            }
        }
    }

    /// After a run: whether its input was cut short.
    pub fn check(&self) -> Result<(), Error> {
        let Self::Stream(spool) = self else { return Ok(()) };
        let failure = lock(&spool.failure).take();
        failure.map_or(Ok(()), |error| {
            Err(Error::BadInput(format!("cannot repeat the input: {error}")))
        })
    }
}

impl Spool {
    fn feed(&self, run: &mut impl Write) -> io::Result<()> {
        let (mut buffer, mut position) = (vec![0; 64 << 10], 0);
        loop {
            let length = self.read_at(position, &mut buffer)?;
            // A run need not read all of its input.
            if length == 0 || run.write_all(&buffer[..length]).is_err() {
                return Ok(());
            }
            position += length as u64;
        }
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let from_kept = |buffer: &mut [u8]| {
            let mut kept = lock(&self.kept);
            kept.seek(SeekFrom::Start(position))?;
            kept.read(buffer)
        };
        if let length @ 1.. = from_kept(buffer)? {
            return Ok(length);
        }
        let mut source = lock(&self.source);
        // An earlier run's thread may have read more while this one waited.
        if let length @ 1.. = from_kept(buffer)? {
            return Ok(length);
        }
        let length = source.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
        if length == 0 {
            *source = None;
        }
        let mut kept = lock(&self.kept);
        kept.seek(SeekFrom::End(0))?;
        kept.write_all(&buffer[..length]).map(|()| length)
    }
}
