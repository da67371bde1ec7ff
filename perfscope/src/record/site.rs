//! One annotated place in the source, with the scopes and labels that it has had.

use std::hash::{BuildHasher, BuildHasherDefault};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::grow_only::GrowOnly;
use super::integer_map::IntegerHasher;
use crate::site_name;
use crate::sync::fork_gate;

/// A site's later labels are all [`OTHER_LABELS`].
pub const MAX_LABELS: u32 = 100;
/// A static, as rows are told apart by the address of their text.
pub static OTHER_LABELS: &str = "(other labels)";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(pub u32);

impl ScopeId {
    /// The id of a site that has not run yet, and of the caller of an outermost scope.
    pub const NONE: Self = Self(0);
    /// Of the node at the top of each thread's tree. No site has it.
    pub const ROOT: Self = Self(u32::MAX - 1);
    /// Of a site that the filter leaves out.
    pub const EXCLUDED: Self = Self(u32::MAX);
}

/// Gives the path of an item within the annotated function.
type Marker = fn() -> &'static str;

enum SiteName {
    Given(&'static str, Option<Marker>),
    /// It is named after its function.
    Marker(Marker),
    /// Of a `tracing` span.
    Span(&'static str),
}

pub struct Site {
    id: AtomicU32,
    label_count: AtomicU32,
    name: SiteName,
    /// The scope of each type name or label, by the address of that text.
    rows: GrowOnly<(&'static str, ScopeId)>,
    labels: GrowOnly<Box<str>>,
}

impl Site {
    #[cfg(test)]
    pub const fn named(name: &'static str) -> Self {
        Self::new(SiteName::Given(name, None), ScopeId::NONE)
    }

    pub const fn named_in_function(name: &'static str, marker: Marker) -> Self {
        Self::new(SiteName::Given(name, Some(marker)), ScopeId::NONE)
    }

    pub const fn in_function(marker: Marker) -> Self {
        Self::new(SiteName::Marker(marker), ScopeId::NONE)
    }

    pub const fn of_span(name: &'static str) -> Self {
        Self::new(SiteName::Span(name), ScopeId::NONE)
    }

    /// A site with a fixed id, which is in no registry.
    pub(in crate::record) const fn numbered(id: ScopeId) -> Self {
        Self::new(SiteName::Given("", None), id)
    }

    const fn new(name: SiteName, id: ScopeId) -> Self {
        let (id, label_count) = (AtomicU32::new(id.0), AtomicU32::new(0));
        Self { id, label_count, name, rows: GrowOnly::new(), labels: GrowOnly::new() }
    }

    /// [`ScopeId::NONE`] until it is registered. `by` is a type's name, or from [`label`](Self::label).
    #[inline(always)]
    pub(crate) fn id(&self, by: Option<&'static str>) -> ScopeId {
        let Some(by) = by else { return ScopeId(self.id.load(Relaxed)) };
        let row = self.rows.find(by.as_ptr().addr() as u64, |row| ptr::eq(row.0, by));
        row.map_or(ScopeId::NONE, |row| row.1)
    }

    /// Stores the scope's id. Only one thread at a time may call this.
    pub(super) fn remember(&self, by: Option<&'static str>, id: ScopeId) {
        match by {
            Some(by) => _ = self.rows.insert(by.as_ptr().addr() as u64, (by, id)),
            None => self.id.store(id.0, Relaxed),
        }
    }

    /// The site's one copy of this label. Only within a `ReentrancyGuard`.
    pub(crate) fn label(&self, text: &str) -> &'static str {
        let hash = BuildHasherDefault::<IntegerHasher>::default().hash_one(text);
        let known = || match self.labels.find(hash, |label| **label == *text) {
            Some(label) => Some(&**label),
            None => (self.label_count.load(Relaxed) >= MAX_LABELS).then_some(OTHER_LABELS),
        };
        known().unwrap_or_else(|| {
            let _gate = fork_gate();
            known().unwrap_or_else(|| {
                let label = self.labels.insert(hash, text.into());
                self.label_count.fetch_add(1, Relaxed);
                label
            })
        })
    }

    pub(super) fn has_labels(&self) -> bool {
        self.label_count.load(Relaxed) > 0
    }

    pub(super) fn is_span(&self) -> bool {
        matches!(self.name, SiteName::Span(_))
    }

    /// The path of the function that holds it, where that is known.
    pub(super) fn function(&self) -> Option<String> {
        match self.name {
            SiteName::Given(_, Some(marker)) | SiteName::Marker(marker) => {
                Some(site_name::from_marker(marker()))
            }
            SiteName::Given(_, None) | SiteName::Span(_) => None,
        }
    }

    /// The name of its scope, and the name of the row for `by`.
    pub(super) fn names(&self, by: Option<&'static str>) -> (String, Option<String>) {
        let name = match self.name {
            SiteName::Given(name, _) | SiteName::Span(name) => name.to_owned(),
            SiteName::Marker(marker) => site_name::from_marker(marker()),
        };
        let row =
            by.map(|by| if self.has_labels() { by.to_owned() } else { site_name::by_label(by) });
        let row = row.map(|row| format!("{name} [{row}]"));
        (name, row)
    }
}
