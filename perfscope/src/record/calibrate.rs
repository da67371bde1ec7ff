//! Measures what each step of recording costs, by running the real code on a scratch recorder.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::costs::{Cost, Costs, Step};
use super::current::{self, Call, Guard, Inside, ThreadRecorder};
use super::distribution::Series;
use super::future::{Account, Polling};
use super::marks::Mark;
use super::node::{Figure, Node};
use super::scopes::ScopeId;
use super::{Arrival, Recorder, Recording, Rules, Site, Token};
use crate::alloc::COUNTS;
use crate::clock::{Clock, SystemClock};
use crate::counters::{Counters, Source};

const ROUNDS: usize = 7;
const CALLS_IN_ROUND: u32 = 128;
const READS_IN_ROUND: u32 = 4;
/// How long we wait, in all, for a group that others keep off the PMU.
const PATIENCE: Duration = Duration::from_millis(60);

const SCOPE: ScopeId = ScopeId(1);
static SITE: Site = Site::numbered(SCOPE);
static KEY: &str = "key";
/// Stands in for the check that every annotation starts with.
static IS_OFF: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn enter(site: &'static Site) -> Token {
    current::enter(site, || ())
}

#[inline(always)]
fn enter_with(site: &'static Site, by: Option<&'static str>, items: u64) -> Token {
    current::enter_with(site, by, items, || ())
}

#[inline(never)]
fn begin_poll<'a>(call: Call<'_>, account: &'a mut Account) -> Polling<'a> {
    Polling::begin(call, account, || ())
}

#[inline(always)]
fn is_on() -> bool {
    !IS_OFF.load(Relaxed)
}

#[inline(always)]
fn pretend_to_allocate() {
    COUNTS.with(|counts| counts.set(counts.get().map(|count| count.wrapping_add(1))));
}

/// A function that takes some step, and the same function without its annotation.
type Pair = [fn(&mut Account); 2];

const PLAIN: Pair =
    [|_| drop(if is_on() { Guard::new(enter(&SITE)) } else { Guard::idle() }), |_| ()];
const KEYED: Pair = [
    |_| {
        drop(if is_on() {
            Guard::new(enter_with(&SITE, black_box(Some(KEY)), black_box(0)))
        } else {
            Guard::idle()
        })
    },
    |_| _ = black_box((Some(KEY), 0_u64)),
];
const ALLOCATING: Pair = [
    |_| {
        let _guard = if is_on() { Guard::new(enter(&SITE)) } else { Guard::idle() };
        pretend_to_allocate();
    },
    |_| pretend_to_allocate(),
];
const POLL: Pair = [
    |account| {
        drop(
            is_on()
                .then(|| begin_poll(black_box(Call { site: &SITE, by: None, items: 0 }), account)),
        )
    },
    |_| (),
];

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The costs for threads whose counters are opened as `counters` are.
pub fn calibrate(rules: &Rules<SystemClock>, counters: Counters) -> Costs {
    let _inside = Inside::enter();
    // Otherwise the compiler would know that the check never changes.
    black_box(&IS_OFF);
    let counters = Arc::new(counters);
    let mut costs = Costs::free(rules.layout.lanes.len());
    let mut reading = rules.layout.reading();
    let time_reading = |_| {
        let start = rules.clock.ticks();
        counters.read_after(&mut reading);
        rules.clock.ticks().saturating_sub(start) as f64
    };
    costs.reading_ticks = median((0..ROUNDS).map(time_reading).collect()).unwrap_or_default();

    let free = Arc::new(costs.clone());
    let scratch =
        Recording::new(Rules { costs: free.clone(), ..rules.clone() }, Arc::default(), true);
    let arrival = Arrival {
        name: String::new(),
        tid: None,
        source: counters.clone(),
        costs: free,
        has_counters: true,
        is_late: false,
    };
    let recorder = Recorder::new(scratch.common.clone(), arrival, 0);
    SITE.remember(Some(KEY), SCOPE);
    if let Some(node) = recorder.prepare(&SITE, None, false) {
        let deadline = Instant::now() + PATIENCE;
        counters.with_each_group_alone(|group| {
            let is_running =
                |lane: &usize| rules.layout.lanes[*lane].group.is_none_or(|number| number == group);
            let lanes: Vec<usize> = (0..rules.layout.lanes.len()).filter(is_running).collect();
            Bench { recorder: &recorder, node, lanes: &lanes, deadline }.run(&mut costs);
        });
    }
    costs
}

struct Bench<'a> {
    recorder: &'a ThreadRecorder,
    node: &'a Node,
    /// Those that are on the PMU.
    lanes: &'a [usize],
    deadline: Instant,
}

/// The ticks and then each lane, or `None` for a lane that was off the PMU.
type Figures = Vec<Option<f64>>;

impl Bench<'_> {
    fn run(&self, costs: &mut Costs) {
        let (recorder, node) = (self.recorder, self.node);
        self.for_each(costs, |cost, _| *cost = Cost::default());
        self.make_all_usual();
        let unread = || node.next_read.set(u64::MAX);
        let time_sum = || node.tally(Figure::Time).sum.get();
        let inner = (0..ROUNDS).map(|_| {
            let before = time_sum();
            self.batch(CALLS_IN_ROUND, &unread, PLAIN[0]);
            time_sum().wrapping_sub(before) as f64 / f64::from(CALLS_IN_ROUND)
        });
        costs.ticks.inner = median(inner.collect()).unwrap_or_default();

        self.step(costs, Step::Call, CALLS_IN_ROUND, &unread, PLAIN);
        self.step(costs, Step::Keyed, CALLS_IN_ROUND, &unread, KEYED);
        self.step(costs, Step::Poll, CALLS_IN_ROUND, &unread, POLL);
        self.step(costs, Step::Allocating, CALLS_IN_ROUND, &unread, ALLOCATING);
        self.step(
            costs,
            Step::Unusual,
            CALLS_IN_ROUND,
            &|| node.tally(Figure::Allocs).accept_nothing(),
            ALLOCATING,
        );
        let bracket = |_: &mut Account| {
            current::with_recorder(|recorder| _ = recorder.prepare(&SITE, None, false));
        };
        self.step(costs, Step::Bracket, READS_IN_ROUND, &unread, [bracket, |_| ()]);
        let read = || node.next_read.set(0);
        self.step(costs, Step::Read, READS_IN_ROUND, &read, PLAIN);

        let inner_read = self.medians(|| {
            recorder.ledger.lock().spill.clear();
            self.batch(READS_IN_ROUND, &read, PLAIN[0]);
            let ledger = recorder.ledger.lock();
            let mean = |series| {
                let values = || ledger.spill.iter().filter(move |spilled| spilled.series == series);
                let count = Some(values().count()).filter(|&count| count > 0)?;
                Some(values().map(|spilled| spilled.value as f64).sum::<f64>() / count as f64)
            };
            [Series::SampledTime]
                .into_iter()
                .chain(self.lanes.iter().map(|&lane| Series::Lane(lane as u16)))
                .map(mean)
                .collect()
        });
        self.for_each(costs, |cost, at| cost.inner_read = inner_read[at]);
    }

    /// So that no call leaves the hot path unless it is meant to.
    fn make_all_usual(&self) {
        let mut ledger = self.recorder.ledger.lock();
        let branch = &mut ledger.tree.branches[self.node.index];
        for figure in Figure::ALL {
            let (book, tally) = (&mut branch.books[figure as usize], self.node.tally(figure));
            book.grant_buckets();
            for value in [0, self.recorder.long_ticks.min(super::node::BUCKETED as i64) - 1] {
                book.record(tally, value, i64::MAX);
            }
        }
    }

    /// The costs in the order of [`Figures`].
    fn for_each(&self, costs: &mut Costs, mut work: impl FnMut(&mut Cost, usize)) {
        work(&mut costs.ticks, 0);
        self.lanes.iter().enumerate().for_each(|(at, &lane)| work(&mut costs.lanes[lane], at + 1));
    }

    fn medians(&self, mut round: impl FnMut() -> Figures) -> Vec<f64> {
        let mut columns = vec![Vec::new(); 1 + self.lanes.len()];
        while columns[0].len() < ROUNDS
            || (columns.iter().any(|values| values.len() < ROUNDS)
                && Instant::now() < self.deadline)
        {
            columns.iter_mut().zip(round()).for_each(|(values, value)| values.extend(value));
            if columns[0].is_empty() && Instant::now() >= self.deadline {
                break;
            }
        }
        columns.into_iter().map(|values| median(values).unwrap_or_default()).collect()
    }

    /// Takes as the cost of `step` what the annotation adds beyond the steps that are known.
    fn step(&self, costs: &mut Costs, step: Step, calls: u32, before_each: &dyn Fn(), pair: Pair) {
        let found = self.medians(|| {
            let [annotated, bare] = pair.map(|function| self.batch(calls, before_each, function));
            let taken =
                (annotated.1.steps[step as usize] - annotated.0.steps[step as usize]).max(1) as f64;
            let ticks = |(from, to): &(Mark, Mark)| {
                to.own_ticks().wrapping_sub(from.own_ticks()) as i64 as f64
                    - costs.ticks.of_steps(&from.steps, &to.steps)
            };
            let count = |(from, to): &(Mark, Mark), lane: usize| {
                let stretch =
                    super::marks::Stretch { costs, ..self.recorder.stretch(from, to, None, 1.0) };
                super::ledger::value_of(stretch.count(lane))
            };
            let lanes =
                self.lanes.iter().map(|&lane| Some(count(&annotated, lane)? - count(&bare, lane)?));
            [Some(ticks(&annotated) - ticks(&bare))]
                .into_iter()
                .chain(lanes)
                .map(|sum| Some(sum? / taken))
                .collect()
        });
        // Only a read may cost less than the call that it stands in for, as its own part is measured.
        let least = if step == Step::Read { f64::MIN } else { 0.0 };
        self.for_each(costs, |cost, at| cost.outer[step as usize] = found[at].max(least));
    }

    #[inline(never)]
    fn batch(
        &self,
        calls: u32,
        before_each: &dyn Fn(),
        function: fn(&mut Account),
    ) -> (Mark, Mark) {
        let (recorder, layout) = (self.recorder, &self.recorder.common.rules.layout);
        let (mut from, mut to, mut account) =
            (Mark::new(layout), Mark::new(layout), Account::default());
        let (before_each, function) = black_box((before_each, function));
        recorder.stamp(&mut from, &recorder.ledger.lock().lanes, 0);
        let mut now = 0;
        let measured = || {
            recorder.source.read_before(&mut from.reading);
            from.ticks = recorder.clock.ticks();
            for _ in 0..calls {
                before_each();
                function(&mut account);
            }
            now = recorder.clock.ticks();
            recorder.source.read_after(&mut to.reading);
        };
        // Only around the calls: an annotated allocator must not reach it through our allocations.
        // SAFETY: `calibrate` made it on this thread.
        unsafe { current::as_the_program(recorder, measured) };
        recorder.stamp(&mut to, &recorder.ledger.lock().lanes, now);
        (from, to)
    }
}
