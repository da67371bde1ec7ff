//! Whole programs with shapes that are hard on a profiler.

use std::hint::black_box;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use perfscope::perfscope;

use crate::bodies::scramble;

fn compute(turns: u32) {
    black_box((0..black_box(turns)).fold(black_box(1), |x, _| scramble(x)));
}

pub fn one_scope() {
    drop(perfscope::scope!("only"));
}

#[perfscope]
fn parse_request() {
    compute(1_000);
}

#[perfscope]
async fn query() {
    tokio::time::sleep(Duration::from_millis(1)).await;
    compute(1_000);
}

#[perfscope]
async fn handle_request() {
    parse_request();
    query().await;
}

/// Two clients, whose requests spend nearly all their time waiting.
pub fn idle_service() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_time().build().unwrap();
    let client = || async {
        for _ in 0..4_000 {
            handle_request().await;
        }
    };
    for task in [runtime.spawn(client()), runtime.spawn(client())] {
        runtime.block_on(task).unwrap();
    }
}

/// Two threads that hand a request back and forth: 40,000 waits, with about 2 µs of work before each.
pub fn switch_threads() {
    let ((ask, requests), (answer, answers)) = (sync_channel(0), sync_channel(0));
    let server = std::thread::spawn(move || {
        for () in requests {
            parse_request();
            answer.send(()).unwrap();
        }
    });
    for _ in 0..20_000 {
        parse_request();
        ask.send(()).unwrap();
        answers.recv().unwrap();
    }
    drop(ask);
    server.join().unwrap();
}

#[perfscope]
#[inline(never)]
fn descend(depth: u32) {
    if depth > 1 {
        descend(depth - 1)
    } else {
        compute(110_000)
    }
    black_box(depth);
}

/// Twenty levels around a leaf of about 250 µs.
pub fn deep_nesting() {
    (0..1_500).for_each(|_| descend(20));
}

/// Six functions that call one another at random, as a parser's do.
struct Parser(u64);

macro_rules! rules {
    ($($name:ident)*) => {
        const RULES: &[fn(&mut Parser, u32)] = &[$($name),*];
        $(#[perfscope] fn $name(parser: &mut Parser, depth: u32) { parser.any_rule(depth - 1) })*
    };
}
rules!(expression term factor call list block);

impl Parser {
    fn any_rule(&mut self, depth: u32) {
        self.0 = scramble(self.0);
        if depth > 0 {
            RULES[(self.0 >> 33) as usize % RULES.len()](self, depth);
        }
    }
}

/// 50 million calls, ten deep.
pub fn parse() {
    let mut parser = Parser(1);
    (0..5_000_000).for_each(|_| parser.any_rule(10));
}
