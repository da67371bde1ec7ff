//! A group of counters for the calling thread.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;
mod descriptor;
#[cfg(all(test, target_arch = "x86_64"))]
mod emulated;
mod page;

use std::os::fd::IntoRawFd;

use perf_event::events::Software;
use perf_event::{Builder, Counter, ReadFormat};

pub use cpu::USER_READ;
use descriptor::Descriptor;
pub use descriptor::prepare_for_forks;
use page::Page;

use super::HEADER;
use crate::events::{Encoding, Failure};
use crate::sync::fork_gate;

pub struct Group {
    /// One for each member, or none.
    pages: Vec<Page>,
    /// The leader is first.
    members: Vec<Descriptor>,
}

fn open_member(
    encoding: &Encoding,
    leader: Option<&mut Counter>,
    user_reads: bool,
) -> std::io::Result<Counter> {
    let mut builder = Builder::new(Software::DUMMY);
    let attrs = builder.attrs_mut();
    attrs.type_ = encoding.type_id;
    attrs.config = encoding.config;
    // Not through the builder, which would add an id to each count.
    attrs.read_format =
        (ReadFormat::GROUP | ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING)
            .bits();
    attrs.__bindgen_anon_3.config1 =
        encoding.config1 | if user_reads { cpu::USER_READ_CONFIG1 } else { 0 };
    attrs.__bindgen_anon_4.config2 = encoding.config2;
    builder
        .exclude_user(encoding.exclude_user)
        .exclude_kernel(encoding.exclude_kernel)
        .exclude_hv(encoding.exclude_hv)
        // A member that is enabled after its leader can miss all until the next context switch.
        .enabled(leader.is_some());
    match leader {
        Some(leader) => builder.build_with_group(leader),
        None => builder.build(),
    }
}

impl Group {
    /// Opens and enables `encodings`. With `user_reads`, it maps their pages if it can.
    pub fn open(encodings: &[Encoding], user_reads: bool) -> Result<Self, Failure> {
        let failure =
            |error: std::io::Error| Failure::Open(error.raw_os_error().unwrap_or(libc::E2BIG));
        // A child must not inherit a descriptor that is not yet on the list of those to close.
        let gate = fork_gate();
        Descriptor::check_budget(encodings.len(), &gate).map_err(failure)?;
        let mut counters: Vec<Counter> = Vec::new();
        for encoding in encodings {
            let counter = open_member(encoding, counters.first_mut(), user_reads);
            counters.push(counter.map_err(failure)?);
        }
        let members =
            counters.into_iter().map(|counter| Descriptor::adopt(counter.into_raw_fd(), &gate));
        let members = members.collect::<Result<Vec<_>, _>>().map_err(failure)?;
        let pages = if user_reads { members.iter().map(Page::map).collect() } else { None };
        let group = Self { pages: pages.unwrap_or_default(), members };
        group.set_enabled(true);
        // The first touch of a page faults, and no scope should see that.
        group.pages.iter().for_each(|page| _ = page.read());
        Ok(group)
    }

    pub fn is_mapped(&self) -> bool {
        !self.pages.is_empty()
    }

    /// Whether a read from user space works just now.
    pub fn reads_in_user_space(&self) -> bool {
        self.pages.first().and_then(Page::read).is_some()
    }

    pub fn set_enabled(&self, enabled: bool) {
        if let Some(leader) = self.members.first() {
            leader.set_enabled(enabled);
        }
    }

    /// By system call, from any thread. `words` has room for the header and each member.
    pub fn read(&self, words: &mut [u64]) {
        if !self.members.first().is_some_and(|leader| leader.read(words)) {
            words[0] = 0;
        }
    }

    /// On the counted thread only: from user space if every member is on the PMU just now.
    #[inline]
    pub fn read_own(&self, words: &mut [u64]) {
        if self.read_pages(words).is_none() {
            self.read(words);
        }
    }

    #[inline]
    fn read_pages(&self, words: &mut [u64]) -> Option<()> {
        let (header, counts) = words.split_first_chunk_mut::<HEADER>()?;
        let mut last = None;
        for (page, count) in self.pages.iter().zip(counts) {
            let value = page.read()?;
            *count = value.count;
            last = Some(value);
        }
        let last = last?;
        *header = [self.pages.len() as u64, last.time_enabled, last.time_running];
        Some(())
    }
}
