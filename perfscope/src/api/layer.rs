//! The `tracing` layer, which makes each span a scope.

use std::fmt;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use crate::lifecycle::{attach, is_recording, spans};
use crate::record::recorder::parent;
use crate::record::recorder::span::{SpanKey, TracedSpan};
use crate::record::{GrowOnly, ReentrancyGuard, Site, Text};
use crate::sync::fork_gate;

/// A layer for `tracing_subscriber` that records each span as a scope of the span's name.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(perfscope::layer().label("route").note("id")).init();
/// ```
///
/// A span stands under its parent span, or under the annotated scope in which it was made, on
/// whichever threads it is entered. One that is entered several times, as an instrumented future's is,
/// is measured poll by poll. Nothing is recorded without `PERFSCOPE=1`.
#[must_use]
pub fn layer() -> Layer {
    static LAYERS: AtomicU32 = AtomicU32::new(0);
    Layer { number: LAYERS.fetch_add(1, Relaxed), labels: Vec::new(), notes: Vec::new() }
}

/// Records spans as scopes. [`layer`] makes one.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let layer: perfscope::Layer = perfscope::layer();
/// let subscriber = tracing_subscriber::registry().with(layer);
/// ```
#[derive(Debug)]
pub struct Layer {
    number: u32,
    labels: Vec<&'static str>,
    notes: Vec<&'static str>,
}

impl Layer {
    /// Gives each value of this field a row of its own, in spans that have it when they are first
    /// entered. Call it again for other spans' fields.
    ///
    /// ```
    /// let layer = perfscope::layer().label("http.route").label("db.operation");
    /// ```
    #[must_use]
    pub fn label(mut self, field: &'static str) -> Self {
        self.labels.push(field);
        self
    }

    /// Keeps this field's value with a span's slowest calls. It may be recorded at any time.
    ///
    /// ```
    /// let layer = perfscope::layer().note("request_id");
    /// ```
    #[must_use]
    pub fn note(mut self, field: &'static str) -> Self {
        self.notes.push(field);
        self
    }

    fn key(&self, id: &Id) -> SpanKey {
        (self.number, id.into_u64())
    }

    /// With no lock held, as formatting runs the program's code.
    #[inline]
    fn read_fields(&self, record: impl FnOnce(&mut Fields<'_>)) -> Option<Fields<'_>> {
        (!self.labels.is_empty() || !self.notes.is_empty()).then(|| {
            let (_guard, mut fields) =
                (ReentrancyGuard::enter(), Fields { layer: self, label: None, note: None });
            record(&mut fields);
            fields
        })
    }

    /// Ancestors that a filter hides, or that have not been entered, are passed over.
    fn parent_from_ancestors<S: for<'a> LookupSpan<'a>>(
        &self,
        span: &SpanRef<'_, S>,
    ) -> Option<&'static Site> {
        let of_ancestor = |ancestor: SpanRef<'_, S>| {
            spans()?.with(self.key(&ancestor.id()), |span| span.as_parent.or(span.parent))?
        };
        span.scope().skip(1).find_map(of_ancestor)
    }
}

struct Fields<'a> {
    layer: &'a Layer,
    label: Option<Text>,
    note: Option<Text>,
}

impl Fields<'_> {
    fn take(&mut self, field: &Field, value: &dyn fmt::Display) {
        if self.layer.labels.contains(&field.name()) {
            self.label = Some(Text::of(value));
        }
        if self.layer.notes.contains(&field.name()) {
            self.note = Some(Text::of(value));
        }
    }

    fn give_to(&self, span: &mut TracedSpan) {
        self.label.iter().for_each(|label| span.set_label(label));
        self.note.iter().for_each(|note| span.set_note(note));
    }
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.take(field, &value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.take(field, &format_args!("{value:?}"));
    }
}

fn site_of(metadata: &'static Metadata<'static>) -> &'static Site {
    static SITES: GrowOnly<(&Metadata<'_>, Site)> = GrowOnly::new();
    let hash = ptr::from_ref(metadata).addr() as u64;
    let known = || SITES.find(hash, |(known, _)| ptr::eq(*known, metadata));
    let entry = known().unwrap_or_else(|| {
        let (_guard, _gate) = (ReentrancyGuard::enter(), fork_gate());
        known().unwrap_or_else(|| SITES.insert(hash, (metadata, Site::of_span(metadata.name()))))
    });
    &entry.1
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !is_recording() || ReentrancyGuard::is_held() {
            return;
        }
        // This also starts the recording, if it is the process's first scope.
        let (current, root) = (parent::current(attach), parent::root(attach));
        let parent = match attributes.parent() {
            Some(_) => None,
            None if attributes.is_root() => Some(root),
            // The thread is in a span that a filter hides from us.
            None if ptr::eq(current, root) && context.current_span().id().is_some() => None,
            None => Some(current),
        };
        let Some(spans) = spans() else { return };
        spans.open(self.key(id), site_of(attributes.metadata()), parent);
        if let Some(fields) = self.read_fields(|fields| attributes.record(fields)) {
            spans.with(self.key(id), |span| fields.give_to(span));
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        if let Some(spans) = spans()
            && let Some(fields) = self.read_fields(|fields| values.record(fields))
        {
            spans.with(self.key(id), |span| fields.give_to(span));
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (Some(spans), key) = (spans().filter(|_| is_recording()), self.key(id)) else { return };
        if spans.with(key, |span| span.enter(key, attach)) == Some(None) {
            // With this span unlocked, as an ancestor may be in the same shard.
            let found = context.span(id).and_then(|span| self.parent_from_ancestors(&span));
            let parent = found.unwrap_or_else(|| parent::root(attach));
            spans.with(key, |span| {
                span.parent = Some(parent);
                span.enter(key, attach)
            });
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if let Some(spans) = spans() {
            spans.exit(self.key(id), attach);
        }
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        if let Some(spans) = spans() {
            spans.close(self.key(&id), attach);
        }
    }
}
