//! A program whose work changes as it runs, for the time series: it fills an index, and then queries it.
//!
//! ```sh
//! cargo build --release --example phases
//! perfscope run -I 100ms -o profiles -- target/release/examples/phases
//! perfscope report profiles -o report.html
//! ```

use std::alloc::System;
use std::collections::BTreeMap;

use perfscope::perfscope;
use perfscope_examples::Random;

#[global_allocator]
static ALLOC: perfscope::Alloc<System> = perfscope::Alloc::new(System);

const KEYS: usize = 1_500_000;
const QUERIES: usize = 600_000;
const READERS: usize = 2;

#[derive(Default)]
struct Index(BTreeMap<usize, String>);

#[perfscope]
impl Index {
    fn load(&mut self, random: &mut Random) {
        (0..KEYS).for_each(|_| self.insert(random.below(4 * KEYS)));
    }

    fn insert(&mut self, key: usize) {
        self.0.insert(key, format!("value of key {key}"));
    }

    fn query(&self, from: usize) -> usize {
        render(&self.scan(from)).len()
    }

    fn scan(&self, from: usize) -> Vec<&str> {
        self.0.range(from..).take(8).map(|(_, value)| &**value).collect()
    }
}

#[perfscope(items = rows.len())]
fn render(rows: &[&str]) -> String {
    rows.iter().map(|row| row.to_uppercase()).collect::<Vec<_>>().join("\n")
}

pub fn main() {
    let (mut index, mut random) = (Index::default(), Random::default());
    index.load(&mut random);
    let starts: Vec<usize> = (0..READERS * QUERIES).map(|_| random.below(4 * KEYS)).collect();
    let read = |starts: &[usize]| starts.iter().map(|&from| index.query(from)).sum::<usize>();
    let bytes: usize = std::thread::scope(|threads| {
        let readers: Vec<_> =
            starts.chunks(QUERIES).map(|some| threads.spawn(|| read(some))).collect();
        readers.into_iter().map(|reader| reader.join().unwrap()).sum()
    });
    println!("{} keys, {bytes} bytes served", index.0.len());
}
