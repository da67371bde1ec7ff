//! The programs that the command is tried on.

use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use perfscope::{perfscope, scope};
use perfscope_tests::{argument, spin};

pub const CALLS: u64 = 2000;

pub fn run() {
    match &*argument::<String>(0) {
        "allocates" => outer(argument(1)),
        "sleeps" => (0..5).for_each(|_| fetch(argument(1))),
        "spins" => {
            let instructions = argument(1);
            (0..CALLS).for_each(|_| enforce(instructions));
        }
        "spins-long" => {
            let instructions = argument(1);
            (0..8 * CALLS).for_each(|_| enforce(instructions));
        }
        "looks-up" => look_up(argument::<String>(1) == "dependent"),
        "logs" => {
            let mut log = fs::File::options().create(true).append(true).open("log").unwrap();
            let is_on = std::env::var("PERFSCOPE").is_ok_and(|value| value == "1");
            write!(log, "{}", if is_on { argument(1) } else { '-' }).unwrap();
            outer(1);
        }
        "reads" => {
            let lines = std::io::stdin().lines().take(argument(1)).count();
            let mut log = fs::File::options().create(true).append(true).open("log").unwrap();
            write!(log, "{lines} ").unwrap();
            steady();
        }
        "fails" => {
            outer(1);
            println!("some output");
            eprintln!("the \x1b[2Jdisk is gone");
            process::exit(7);
        }
        "phases" => phases(Duration::from_millis(argument(1))),
        "serves" => loop {
            outer(1);
            fs::write("ready", "").unwrap();
            thread::sleep(Duration::from_millis(2));
        },
        // Each side's runs allocate 100 times and 200 times in turn, as the sides run in pairs.
        "varies" => {
            let mut log = fs::File::options().create(true).append(true).open("log").unwrap();
            let allocations = if log.metadata().unwrap().len() % 4 < 2 { 100 } else { 200 };
            write!(log, ".").unwrap();
            let _scope = scope!("varies");
            (0..allocations).for_each(|_| drop(black_box(Box::new(0_u8))));
        }
        "requests" => requests(),
        "names" => names(),
        other => crate::sampled_workloads::run(other),
    }
}

#[perfscope(name = "outer")]
fn outer(allocations: u32) {
    black_box(vec![0_u8; 64]);
    (0..CALLS).for_each(|_| parse::<u8>(allocations));
    (0..CALLS).for_each(|_| steady());
    parse::<[u16; 4]>(0);
}

#[perfscope(name = "app::parse", by = T)]
fn parse<T: Default>(allocations: u32) {
    black_box(T::default());
    spin(500);
    (0..allocations).for_each(|_| drop(black_box(Box::new([0_u8; 100]))));
    steady();
}

#[perfscope(name = "<app::Key as Hash>::steady")]
fn steady() {
    spin(500);
}

#[perfscope(name = "fetch")]
fn fetch(millis: u64) {
    spin(100_000);
    thread::sleep(Duration::from_millis(millis));
}

#[perfscope(name = "enforce")]
#[inline(never)]
fn enforce(instructions: u64) {
    spin(instructions / 2);
}

#[perfscope(name = "lookup")]
#[inline(never)]
fn lookup(table: &[u64], key: u64) -> u64 {
    table[(key >> 20) as usize % table.len()]
}

/// Only if no key needs the last value can the CPU overlap the cache misses.
fn look_up(is_dependent: bool) {
    let table: Vec<u64> = (0..8 << 20).map(|index| index << 20).collect();
    let (mut random, mut value) = (1_u64, 0);
    for _ in 0..2_000_000 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        value = if is_dependent {
            lookup(&table, random ^ value)
        } else {
            value ^ lookup(&table, random)
        };
    }
    black_box(value);
}

fn phases(length: Duration) {
    let for_a_while = |step: fn()| {
        let start = Instant::now();
        while start.elapsed() < length {
            step();
        }
    };
    for_a_while(|| enforce(20_000));
    for_a_while(|| fetch(1));
}

/// Each awkward name is the label and the note of one call, which leaks a mebibyte.
fn requests() {
    for name in NAMES {
        let _scope = scope!("request", label = name, note = name);
        black_box(vec![0_u8; 1 << 20].leak());
    }
}

macro_rules! awkward {
    ($($name:literal),*) => {
        pub const NAMES: &[&str] = &[$($name),*];

        fn names() {
            let _outer = scope!("all names");
            $({
                let _scope = scope!($name);
                spin(100_000);
            })*
        }
    };
}

awkward!(
    "</script><script>document.title='taken'</script><!--",
    "<img src=x onerror=\"document.title='taken'\">",
    "say \"hi\", it's 'quoted'",
    "a;b, [u8; 4]",
    "two\nlines\r",
    "\u{1b}[31mred\u{1b}]0;title\u{7}\u{202e}",
    "=HYPERLINK(\"x\")",
    "@SUM(1) | *bold* _it_ `code` [link](http://example.invalid) ~~gone~~ &amp;",
    "解析 Разбор تحليل",
    "# phase 2",
    "/*DATA*/ /*SCRIPT*/ __proto__"
);
