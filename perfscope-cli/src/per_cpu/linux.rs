//! One event on one CPU, for whatever runs there.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event::events::Software;
use perf_event::{Builder, ReadFormat};
use perfscope::__private::counters::build_with_or_without_guests;
use perfscope::__private::events::Encoding;

/// The count, the time enabled and the time running.
pub type Reading = [u64; 3];

pub struct Counter(File);

impl Counter {
    pub fn open(encoding: &Encoding, cpu: u32) -> io::Result<Self> {
        let mut builder = Builder::new(Software::DUMMY);
        let attrs = builder.attrs_mut();
        (attrs.type_, attrs.config) = (encoding.type_id, encoding.config);
        attrs.__bindgen_anon_3.config1 = encoding.config1;
        attrs.__bindgen_anon_4.config2 = encoding.config2;
        builder.read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
        builder.exclude_user(encoding.exclude_user).exclude_kernel(encoding.exclude_kernel);
        builder.exclude_hv(encoding.exclude_hv).any_pid().one_cpu(cpu as usize).enabled(true);
        past_the_soft_limit(&build_with_or_without_guests(&mut builder, |builder| builder.build())?)
            .map(Self)
    }

    pub fn read(&self) -> io::Result<Reading> {
        let mut words = [[0; 8]; 3];
        (&self.0).read_exact(words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }
}

/// A large machine needs more descriptors than the usual soft limit. That is raised only for a
/// moment, since the program would inherit it.
fn past_the_soft_limit(file: &impl AsRawFd) -> io::Result<File> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the limits are live values, and the copy is a new descriptor that only we have.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        let has_room_above = limit.rlim_cur <= 4096 && limit.rlim_max >= 2 * limit.rlim_cur;
        let lowest = if has_room_above { limit.rlim_cur as libc::c_int } else { 3 };
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        let copy = libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest);
        let copy =
            if copy < 0 { Err(io::Error::last_os_error()) } else { Ok(File::from_raw_fd(copy)) };
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        copy
    }
}
