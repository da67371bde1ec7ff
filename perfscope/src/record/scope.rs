//! Gives each annotated place a small number, the same for equal names.

use std::collections::BTreeMap;

pub use super::site::{ScopeId, Site};
use crate::config::Filter;
use crate::sync::{Lock, PATIENCE, fork_gate, fork_gate_within, push_shared};

pub const MAX_SCOPES: usize = 65_535;
pub const OTHER_SCOPES: &str = "(other scopes)";
/// Parents use up scope ids, so they are limited to leave enough for real scopes.
const MAX_PARENTS: usize = 16_384;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScopeInfo {
    pub name: String,
    pub kind: ScopeKind,
    /// The function that contains its first site. Sampled call chains are cut off at that function.
    pub function: Option<String>,
    /// For work, the call path of its parent, outermost first.
    pub parent: Vec<ScopeId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScopeKind {
    /// For a `by` row, the scope of the summed row. Otherwise its own.
    pub whole: ScopeId,
    /// Its calls are the polls of futures.
    pub is_async: bool,
    /// It is a `tracing` span, which is recorded as a future is, whether or not it is async.
    pub is_span: bool,
    /// It is the row of a label, and not of a type.
    pub is_label: bool,
    /// It has no row. Its calls are the times that work was entered under one parent.
    pub is_work: bool,
}

#[derive(Default)]
struct Table {
    /// Of `ScopeId(1)` and up.
    infos: Vec<ScopeInfo>,
    ids: BTreeMap<(String, bool), ScopeId>,
    excluded: Vec<String>,
    parents: BTreeMap<Vec<ScopeId>, &'static Site>,
}

/// The registry of scopes. A forked child keeps using it, because the sites keep their ids. It is
/// therefore locked only under the fork gate.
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
        let (name, row) = site.names(by);
        let function = site.function();
        let _gate = fork_gate();
        let mut table = self.table.lock();
        if site.id(by) == ScopeId::NONE {
            let id = if self.filter.allows(&name) {
                let kind = ScopeKind { is_async, is_span: site.is_span(), ..ScopeKind::default() };
                let whole = table.number(name, kind, function.clone());
                row.map_or(whole, |row| {
                    table.number(
                        row,
                        ScopeKind { whole, is_label: site.has_labels(), ..kind },
                        function,
                    )
                })
            } else {
                push_shared(&mut table.excluded, name);
                ScopeId::EXCLUDED
            };
            site.remember(by, id);
        }
        site.id(by)
    }

    pub fn kind(&self, id: ScopeId) -> ScopeKind {
        let _gate = fork_gate();
        let table = self.table.lock();
        let info = table.infos.get((id.0 as usize).wrapping_sub(1));
        info.map_or(ScopeKind { whole: id, ..ScopeKind::default() }, |info| info.kind)
    }

    /// The site through which work is entered under this call path. `None` past the limit.
    pub fn parent(&self, path: Vec<ScopeId>) -> Option<&'static Site> {
        let _gate = fork_gate();
        let table = &mut *self.table.lock();
        let has_room = table.parents.len() < MAX_PARENTS && table.infos.len() < MAX_SCOPES;
        if has_room && !table.parents.contains_key(&path) {
            let id = ScopeId(table.infos.len() as u32 + 1);
            let kind = ScopeKind { whole: id, is_work: true, ..ScopeKind::default() };
            push_shared(
                &mut table.infos,
                ScopeInfo { kind, parent: path.clone(), ..ScopeInfo::default() },
            );
            table.parents.insert(path.clone(), Box::leak(Box::new(Site::numbered(id))));
        }
        table.parents.get(&path).copied()
    }

    /// The reverse of [`parent`](Self::parent), with each scope's kind.
    pub fn path_of_parent(&self, work: ScopeId) -> Vec<(ScopeId, ScopeKind)> {
        let _gate = fork_gate();
        let table = self.table.lock();
        let info = |id: ScopeId| &table.infos[id.0 as usize - 1];
        info(work).parent.iter().map(|&id| (id, info(id).kind)).collect()
    }

    /// For the reporter. `None` if a thread is stuck while it registers a site.
    fn read<T>(&self, work: impl FnOnce(&Table) -> T) -> Option<T> {
        let _gate = fork_gate_within(PATIENCE)?;
        self.table.lock_within(PATIENCE).map(|table| work(&table))
    }

    /// Whether no site has run.
    pub fn is_empty(&self) -> bool {
        self.read(|table| table.ids.is_empty() && table.excluded.is_empty()).unwrap_or(false)
    }

    /// Indexed by [`ScopeId`].
    pub fn all(&self) -> Option<Vec<ScopeInfo>> {
        self.read(|table| {
            [ScopeInfo::default()].into_iter().chain(table.infos.iter().cloned()).collect()
        })
    }

    /// A line for each pattern of the filter that matched no scope that ran.
    pub fn filter_complaints(&self) -> Vec<String> {
        let complaints = self.read(|table| {
            let names = table.ids.keys().map(|(name, _)| name).chain(&table.excluded);
            self.filter.complaints(&names.map(String::as_str).collect::<Vec<_>>())
        });
        complaints.unwrap_or_default()
    }
}

impl Table {
    /// The id for `name`, which is added if it is new. If `kind.whole` is `NONE`, the scope is its
    /// own summed row.
    fn number(&mut self, name: String, mut kind: ScopeKind, function: Option<String>) -> ScopeId {
        let mut key = (name, kind.is_async);
        if self.infos.len() >= MAX_SCOPES && !self.ids.contains_key(&key) {
            match kind.whole {
                ScopeId::NONE => key.0 = OTHER_SCOPES.to_owned(),
                whole => return whole,
            }
        }
        *self.ids.entry(key).or_insert_with_key(|(name, _)| {
            let id = ScopeId(self.infos.len() as u32 + 1);
            if kind.whole == ScopeId::NONE {
                kind.whole = id;
            }
            push_shared(
                &mut self.infos,
                ScopeInfo { name: name.clone(), kind, function, parent: Vec::new() },
            );
            id
        })
    }
}
