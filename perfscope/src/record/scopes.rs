//! Gives each annotated place a small number, the same for equal names.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use crate::config::Filter;
use crate::site_name;
use crate::sync::{Lock, fork_gate, push_shared};

pub const MAX_SCOPES: usize = 65_535;
pub const OTHER_SCOPES: &str = "(other scopes)";
const BY_CHAINS: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(pub u32);

impl ScopeId {
    /// Of a site that has not run yet, and of the top of each thread's tree.
    pub const NONE: Self = Self(0);
    /// Of a site that the filter leaves out.
    pub const EXCLUDED: Self = Self(u32::MAX);
}

enum SiteName {
    Given(&'static str),
    /// Gives the path of an item within the annotated function.
    Marker(fn() -> &'static str),
}

/// One annotated place in the source.
pub struct Site {
    id: AtomicU32,
    name: SiteName,
    by_rows: AtomicPtr<[AtomicPtr<ByRow>; BY_CHAINS]>,
}

/// Never freed, and never changed once it is in a chain.
struct ByRow {
    type_name: &'static str,
    id: ScopeId,
    next: Option<&'static ByRow>,
}

fn chain_of(type_name: &'static str) -> usize {
    let address = type_name.as_ptr() as usize as u64;
    (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BY_CHAINS.ilog2())) as usize
}

impl Site {
    pub const fn named(name: &'static str) -> Self {
        Self::new(SiteName::Given(name), ScopeId::NONE)
    }

    pub const fn in_function(marker: fn() -> &'static str) -> Self {
        Self::new(SiteName::Marker(marker), ScopeId::NONE)
    }

    /// A site that no registry knows.
    pub(super) const fn numbered(id: ScopeId) -> Self {
        Self::new(SiteName::Given(""), id)
    }

    const fn new(name: SiteName, id: ScopeId) -> Self {
        Self { id: AtomicU32::new(id.0), name, by_rows: AtomicPtr::new(ptr::null_mut()) }
    }

    /// [`ScopeId::NONE`] until it is registered.
    #[inline(always)]
    pub(crate) fn id(&self, by: Option<&'static str>) -> ScopeId {
        let Some(type_name) = by else { return ScopeId(self.id.load(Relaxed)) };
        // SAFETY: tables and rows are leaked, and are whole before a `Release` store shows them.
        let mut row = unsafe {
            let chains = self.by_rows.load(Acquire).as_ref();
            chains.and_then(|chains| chains[chain_of(type_name)].load(Acquire).as_ref())
        };
        while let Some(candidate) = row {
            if ptr::eq(candidate.type_name, type_name) {
                return candidate.id;
            }
            row = candidate.next;
        }
        ScopeId::NONE
    }

    /// By one thread at a time.
    pub(super) fn remember(&self, by: Option<&'static str>, id: ScopeId) {
        let Some(type_name) = by else { return self.id.store(id.0, Relaxed) };
        if self.by_rows.load(Relaxed).is_null() {
            let chains = [const { AtomicPtr::new(ptr::null_mut()) }; BY_CHAINS];
            self.by_rows.store(Box::into_raw(Box::new(chains)), Release);
        }
        // SAFETY: as in `id`, and the table exists now.
        let (chain, next) = unsafe {
            let chain = &(*self.by_rows.load(Acquire))[chain_of(type_name)];
            (chain, chain.load(Acquire).as_ref())
        };
        chain.store(Box::into_raw(Box::new(ByRow { type_name, id, next })), Release);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScopeInfo {
    pub name: String,
    /// For a `by` row, the scope of the summed row. Otherwise its own.
    pub whole: ScopeId,
    /// Its calls are the polls of futures.
    pub is_async: bool,
}

#[derive(Default)]
struct Table {
    /// Of `ScopeId(1)` and up.
    infos: Vec<ScopeInfo>,
    ids: BTreeMap<(String, bool), ScopeId>,
    excluded: Vec<String>,
}

/// Outlives a `fork`, as the sites keep their numbers. So it is locked only under the fork gate.
#[derive(Default)]
pub struct Scopes {
    filter: Filter,
    table: Lock<Table>,
}

impl Scopes {
    pub fn new(filter: Filter) -> Self {
        Self { filter, table: Lock::default() }
    }

    pub fn register(&self, site: &Site, by: Option<&'static str>, is_async: bool) -> ScopeId {
        let name = match site.name {
            SiteName::Given(name) => name.to_owned(),
            SiteName::Marker(marker) => site_name::from_marker(marker()),
        };
        let row = by.map(|type_name| format!("{name} [{}]", site_name::by_label(type_name)));
        let _gate = fork_gate();
        let mut table = self.table.lock();
        if site.id(by) == ScopeId::NONE {
            let id = if self.filter.allows(&name) {
                let whole = table.number(name, None, is_async);
                row.map_or(whole, |row| table.number(row, Some(whole), is_async))
            } else {
                push_shared(&mut table.excluded, name);
                ScopeId::EXCLUDED
            };
            site.remember(by, id);
        }
        site.id(by)
    }

    /// The scope's [`ScopeInfo::whole`] and [`ScopeInfo::is_async`].
    pub fn kind(&self, id: ScopeId) -> (ScopeId, bool) {
        let _gate = fork_gate();
        let table = self.table.lock();
        let info = table.infos.get((id.0 as usize).wrapping_sub(1));
        info.map_or((id, false), |info| (info.whole, info.is_async))
    }

    /// Whether no site has run.
    pub fn is_empty(&self) -> bool {
        let _gate = fork_gate();
        let table = self.table.lock();
        table.infos.is_empty() && table.excluded.is_empty()
    }

    /// Indexed by [`ScopeId`].
    pub fn all(&self) -> Vec<ScopeInfo> {
        let _gate = fork_gate();
        [ScopeInfo::default()].into_iter().chain(self.table.lock().infos.iter().cloned()).collect()
    }

    /// A line for each pattern of the filter that matched no scope that ran.
    pub fn filter_complaints(&self) -> Vec<String> {
        let _gate = fork_gate();
        let table = self.table.lock();
        let names = table.infos.iter().map(|info| &info.name).chain(&table.excluded);
        self.filter.complaints(&names.map(String::as_str).collect::<Vec<_>>())
    }
}

impl Table {
    fn number(&mut self, name: String, whole: Option<ScopeId>, is_async: bool) -> ScopeId {
        let mut key = (name, is_async);
        if self.infos.len() >= MAX_SCOPES && !self.ids.contains_key(&key) {
            match whole {
                Some(whole) => return whole,
                None => key.0 = OTHER_SCOPES.to_owned(),
            }
        }
        *self.ids.entry(key).or_insert_with_key(|(name, _)| {
            let id = ScopeId(self.infos.len() as u32 + 1);
            push_shared(
                &mut self.infos,
                ScopeInfo { name: name.clone(), whole: whole.unwrap_or(id), is_async },
            );
            id
        })
    }
}
