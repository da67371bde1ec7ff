//! Other profilers, each set up as its own documentation shows. They record time alone.

use std::sync::Mutex;
use std::time::Duration;

use tracing_subscriber::layer::Identity;
use tracing_subscriber::prelude::*;

use crate::bodies::Body;
use crate::tool::Tool;

pub struct Hotpath(Mutex<Option<hotpath::HotpathGuard>>);

#[hotpath::measure]
#[inline(never)]
fn under_hotpath(body: &mut impl Body) {
    body.run();
}

impl Tool for Hotpath {
    // A thread of its own moves queued calls into histograms, at most 65,536 every 50 ms.
    const SETTLE: Duration = Duration::from_millis(600);

    fn start() -> Self {
        Self(Mutex::new(Some(hotpath::HotpathGuardBuilder::new("overhead").build())))
    }

    #[inline(always)]
    fn call(&self, body: &mut impl Body) {
        under_hotpath(body);
    }

    // Our loop outruns that thread, which works off the rest at shutdown.
    fn finish(&self) {
        drop(self.0.lock().unwrap().take());
    }
}

/// With no viewer attached, so its frames are collected and then dropped.
pub struct Puffin;

impl Tool for Puffin {
    fn start() -> Self {
        puffin::set_scopes_on(true);
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        puffin::profile_function!();
        body.run();
    }

    fn batch(&self, calls: impl FnOnce()) {
        {
            // Without a scope around them, it would hand over its buffer after every call.
            puffin::profile_scope!("frame");
            calls();
        }
        puffin::GlobalProfiler::lock().new_frame();
    }
}

pub struct CoarseProf;

impl Tool for CoarseProf {
    fn start() -> Self {
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        coarse_prof::profile!("call");
        body.run();
    }
}

/// A span for each call. With `TIMING` its duration goes into a histogram; without, there is no
/// subscriber.
pub struct Tracing<const TIMING: bool>;

impl<const TIMING: bool> Tool for Tracing<TIMING> {
    fn start() -> Self {
        if TIMING {
            let histogram = || tracing_timing::Histogram::new_with_max(1_000_000_000, 2).unwrap();
            let builder = tracing_timing::Builder::default().span_close_events();
            tracing::subscriber::set_global_default(builder.build(histogram)).unwrap();
        }
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        let _span = tracing::info_span!("call").entered();
        body.run();
    }
}

/// The same span under tracing-subscriber's registry. With `LAYER` perfscope records it; without,
/// nothing does.
pub struct Registry<const LAYER: bool>;

impl<const LAYER: bool> Tool for Registry<LAYER> {
    fn start() -> Self {
        let registry = tracing_subscriber::registry();
        // With no layer at all, the registry would never free a span.
        if LAYER {
            registry.with(perfscope::layer()).init()
        } else {
            registry.with(Identity::new()).init()
        }
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        let _span = tracing::info_span!("call").entered();
        body.run();
    }

    fn check(&self, scopes_entered: u64) {
        crate::scopes::check_recorded(scopes_entered);
    }
}
