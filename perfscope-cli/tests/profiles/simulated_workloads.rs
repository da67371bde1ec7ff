//! Programs whose simulated counts are known.

use std::future::poll_fn;
use std::hint::black_box;
use std::marker::PhantomData;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use perfscope::{perfscope, scope};
use perfscope_tests::{argument, spin};

pub const CALLS: u64 = 3000;
/// Twice the simulated last-level cache.
pub const LINES: usize = 1 << 18;

pub fn run() {
    match &*argument::<String>(0) {
        "shapes" => shapes(),
        "streams" => stream(&vec![[1; 64]; argument(1)]),
        "mixed" => mixed(),
        "threads" => std::thread::scope(|threads| {
            let _scope = scope!("spawner");
            let parent = perfscope::current();
            for (name, calls) in [("one", CALLS), ("three", 3 * CALLS)] {
                let work = move || {
                    let _in = parent.enter();
                    (0..calls).for_each(|_| known(black_box(100)));
                };
                std::thread::Builder::new().name(name.into()).spawn_scoped(threads, work).unwrap();
            }
        }),
        "rarely" => {
            let rare_turns = argument(1);
            (1..=50_000).for_each(|call| known(if call % 10_000 == 0 { rare_turns } else { 100 }));
        }
        "resets" => {
            let _open = scope!("open");
            spin(1_000_000);
            perfscope::reset();
            let ((), cost) = perfscope::measure(|| spin(5_000_000));
            println!(
                "{:?} {:?}",
                cost.get("instructions").map(|count| count / 100),
                cost.get("time")
            );
            std::process::exit(0);
        }
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it is `vpxord zmm0, zmm0, zmm0`, and only ever runs under Valgrind, which stops there.
        "avx-512" => unsafe {
            std::arch::asm!(".byte 0x62, 0xf1, 0x7d, 0x48, 0xef, 0xc0", out("xmm0") _)
        },
        other => panic!("no workload is named `{other}`"),
    }
}

#[perfscope(name = "known")]
#[inline(never)]
fn known(turns: u64) {
    spin(turns);
}

#[perfscope(name = "empty")]
#[inline(never)]
fn empty() {}

#[perfscope(name = "caller")]
#[inline(never)]
fn caller() {
    spin(500);
    known(100);
}

#[perfscope(name = "keyed", by = T)]
#[inline(never)]
fn keyed<T>(_: PhantomData<T>) {
    spin(100);
}

#[perfscope(name = "even")]
#[inline(never)]
fn even(depth: u32) {
    spin(1000);
    odd(depth);
}

#[perfscope(name = "odd")]
#[inline(never)]
fn odd(depth: u32) {
    spin(3000);
    if depth > 1 {
        even(depth - 1);
    }
}

#[perfscope(name = "handler")]
async fn handler() {
    spin(1000);
    let mut has_waited = false;
    poll_fn(
        |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
    spin(1000);
}

fn shapes() {
    for _ in 0..CALLS {
        caller();
        empty();
        keyed(PhantomData::<u8>);
    }
    (0..100).for_each(|_| even(black_box(10)));
    for _ in 0..CALLS {
        let mut future = pin!(handler());
        while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            spin(1000);
        }
    }
}

#[perfscope(name = "stream")]
#[inline(never)]
fn stream(lines: &[[u8; 64]]) {
    black_box(lines.iter().map(|line| u64::from(line[0])).sum::<u64>());
}

/// Allocations, scattered reads and branches that are hard to predict, all from a fixed seed.
fn mixed() {
    let (mut table, mut random) = (vec![Vec::new(); 4096], 1_u64);
    for _ in 0..30_000 {
        let _scope = scope!("mixed");
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let row = &mut table[(random >> 52) as usize];
        if random >> 40 & 1 == 0 { row.push(random) } else { known(1 + row.len() as u64) }
    }
    black_box(table);
}
