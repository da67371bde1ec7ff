//! perfscope, in each shape of call tree. The row's environment turns it on.

use perfscope::perfscope;

use crate::bodies::Body;
use crate::tool::{Tool, cost_per_call};

/// Guards against a row that is fast because it recorded nothing.
pub fn check_recorded(scopes_entered: u64) {
    let profile = serde_json::to_value(perfscope::snapshot()).unwrap();
    let scopes = profile["scopes"].as_array().unwrap().iter();
    let measured = scopes.filter(|scope| scope["name"] != "parent");
    let recorded: u64 = measured.map(|scope| scope["calls"].as_u64().unwrap()).sum();
    let is_on = std::env::var_os("PERFSCOPE").is_some();
    assert_eq!(recorded, if is_on { scopes_entered } else { 0 }, "calls recorded");
}

pub struct Leaf;

impl Tool for Leaf {
    fn start() -> Self {
        Self
    }

    #[perfscope]
    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        body.run();
    }

    fn check(&self, scopes_entered: u64) {
        check_recorded(scopes_entered);
    }
}

/// The mean call of a [`Leaf`] around `B`, as the profile has it.
pub fn reported_per_call<B: Body>() -> f64 {
    cost_per_call::<Leaf, B, 1>();
    let profile = perfscope::snapshot();
    let scope = profile.scopes().next().unwrap();
    profile.total(scope, "time").unwrap() as f64 / profile.calls(scope).unwrap() as f64
}

macro_rules! annotated {
    ($($name:ident => $inner:path),*) => {$(
        #[perfscope]
        #[inline(never)]
        fn $name(body: &mut impl Body) {
            $inner(body);
        }
    )*};
}

/// Work under a parent that the thread is not in.
pub struct Work(perfscope::Parent);

impl Tool for Work {
    fn start() -> Self {
        let _scope = perfscope::scope!("parent");
        Self(perfscope::current())
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        let _in = self.0.enter();
        body.run();
    }

    fn check(&self, _: u64) {
        let profile = serde_json::to_value(perfscope::snapshot()).unwrap();
        assert_eq!(profile["scopes"][0]["parallel"], true);
    }
}

pub struct Labelled;

impl Tool for Labelled {
    fn start() -> Self {
        Self
    }

    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        let _scope = perfscope::scope!("parent", label = std::hint::black_box("/search"));
        body.run();
    }

    fn check(&self, scopes_entered: u64) {
        check_recorded(scopes_entered);
    }
}

annotated!(depth_2 => depth_3, depth_3 => depth_4, depth_4 => Body::run);

pub struct Nested;

impl Tool for Nested {
    const SCOPES: u64 = 4;

    fn start() -> Self {
        Self
    }

    #[perfscope]
    #[inline(never)]
    fn call(&self, body: &mut impl Body) {
        depth_2(body);
    }

    fn check(&self, scopes_entered: u64) {
        check_recorded(scopes_entered);
    }
}

annotated!(a => Body::run, b => Body::run, c => Body::run, d => Body::run);
annotated!(e => Body::run, f => Body::run, g => Body::run, h => Body::run);

/// Eight children of one parent, in turn.
pub struct Siblings;

impl Tool for Siblings {
    const SCOPES: u64 = 8;

    fn start() -> Self {
        Self
    }

    // Each sibling is the real call.
    #[inline(always)]
    fn call(&self, body: &mut impl Body) {
        a(body);
        b(body);
        c(body);
        d(body);
        e(body);
        f(body);
        g(body);
        h(body);
    }

    fn batch(&self, calls: impl FnOnce()) {
        let _scope = perfscope::scope!("parent");
        calls();
    }

    fn check(&self, scopes_entered: u64) {
        check_recorded(scopes_entered);
    }
}
