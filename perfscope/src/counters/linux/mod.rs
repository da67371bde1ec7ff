//! A group of counters for the calling thread.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;
mod descriptor;
mod numbers;
mod page;
mod ring;

use perf_event::events::Software;
use perf_event::{Builder, Counter, ReadFormat};

pub use cpu::USER_READ;
use descriptor::{Descriptor, Fresh};
pub use descriptor::{descriptor_range, prepare_for_forks};
use numbers::Room;
use page::Page;
pub use ring::Ring;

use super::{HEADER, Opening};
use crate::events::{Encoding, Failure};
use crate::sync::fork_gate;

pub struct Group {
    /// One for each member, or none.
    pages: Vec<Page>,
    /// The leader is first.
    members: Vec<Descriptor>,
}

/// perf-event2 gives E2BIG as an error with no number.
fn failure_to_open(error: std::io::Error) -> Failure {
    Failure::Open(error.raw_os_error().unwrap_or(libc::E2BIG))
}

fn builder_for(encoding: &Encoding) -> Builder<'static> {
    let mut builder = Builder::new(Software::DUMMY);
    let attrs = builder.attrs_mut();
    attrs.type_ = encoding.type_id;
    attrs.config = encoding.config;
    attrs.__bindgen_anon_3.config1 = encoding.config1;
    attrs.__bindgen_anon_4.config2 = encoding.config2;
    builder
        .exclude_user(encoding.exclude_user)
        .exclude_kernel(encoding.exclude_kernel)
        .exclude_hv(encoding.exclude_hv);
    builder
}

fn open_member(
    encoding: &Encoding,
    mut leader: Option<&mut Counter>,
    opening: Opening,
) -> std::io::Result<Counter> {
    let config1 = encoding.config1 | if opening.user_reads { cpu::USER_READ_CONFIG1 } else { 0 };
    let mut builder = builder_for(&Encoding { config1, ..encoding.clone() });
    // Not through the builder, which would add an id to each count.
    builder.attrs_mut().read_format =
        (ReadFormat::GROUP | ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING)
            .bits();
    builder
        // Members start enabled. One that is enabled after its leader can miss every event until
        // the next context switch.
        .enabled(leader.is_some())
        .pinned(opening.is_pinned && leader.is_none());
    build_with_or_without_guests(&mut builder, |builder| match &mut leader {
        Some(leader) => builder.build_with_group(&mut **leader),
        None => builder.build(),
    })
}

/// Apple's PMU driver, and Linux beside a mediated virtual PMU, refuse an event that would also count
/// inside a guest. Others refuse the flag that says it will not.
pub fn build_with_or_without_guests(
    builder: &mut Builder<'_>,
    mut build: impl FnMut(&Builder<'_>) -> std::io::Result<Counter>,
) -> std::io::Result<Counter> {
    build(builder).or_else(|first| build(builder.exclude_guest(true)).map_err(|_| first))
}

impl Group {
    /// Opens and enables `encodings`.
    pub fn open(encodings: &[Encoding], opening: Opening) -> Result<Self, Failure> {
        // A child must not inherit a descriptor that is not yet on the list of those to close.
        let gate = fork_gate();
        let mut counters: Vec<Fresh> = Vec::new();
        for encoding in encodings {
            let counter = open_member(encoding, counters.first_mut().map(Fresh::counter), opening);
            counters.push(Fresh::new(counter.map_err(failure_to_open)?));
        }
        let room =
            Room::make(Descriptor::count(&gate), encodings.len()).map_err(failure_to_open)?;
        let members = counters.into_iter().map(|counter| Descriptor::adopt(counter, &room, &gate));
        let members = members.collect::<Result<Vec<_>, _>>().map_err(failure_to_open)?;
        drop(room);
        let pages = if opening.user_reads { members.iter().map(Page::map).collect() } else { None };
        let group = Self { pages: pages.unwrap_or_default(), members };
        group.set_enabled(true);
        // Touch each page now, so that its first page fault is not charged to a scope.
        group.pages.iter().for_each(|page| _ = page.read());
        Ok(group)
    }

    /// Whether the kernel has put the group in its error state. That happens to a pinned group that
    /// finds no free counters, and it then cannot be read.
    pub fn has_stopped(&self) -> bool {
        let mut words = vec![0; HEADER + self.members.len()];
        self.read(&mut words);
        words[0] == 0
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
