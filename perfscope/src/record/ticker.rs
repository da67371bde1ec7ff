//! The thread that sends ticks to those that leave calls untimed.
//!
//! It starts when the first thread asks for ticks. A thread gets no second tick until it has handled
//! the first, so the ticker waits, at no cost, while all have one pending. In a mostly idle program
//! it stretches its period.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::sampling::policy::split_mix;
use super::thread::ThreadState;
use super::thread::ticks::Tick;
use crate::clock::Clock;
use crate::helper::Account;
use crate::sync::push_shared;

/// The first ticks come fast, so that a short run has some.
const FIRST_PERIOD_NS: f64 = 400_000.0;
const PERIOD_GROWTH: f64 = 1.02;
/// Chosen so that, even with jitter, every call of 3 ms or more gets a tick.
const STEADY_PERIOD_NS: f64 = 2_400_000.0;
const JITTER: f64 = 0.2;
/// Each round of ticks costs a wake-up, however little the program does. So a round is paid for by
/// the threads' CPU time, at this share of a period.
const CPU_FOR_A_ROUND: f64 = 0.25;
const MOST_SAVED_ROUNDS: f64 = 32.0;
/// A program that cannot pay for its rounds is mostly idle, where a wake-up costs more because the
/// caches are cold. The period then grows until it covers this much CPU time.
const CPU_FOR_AN_IDLE_ROUND_NS: f64 = 8_000_000.0;
const LONGEST_PERIOD_NS: f64 = 100_000_000.0;
/// The ticker's thread ends after this long with nobody to tick, so that it keeps no process alive.
const LONGEST_IDLE: Duration = Duration::from_secs(2);

/// Starts a thread that calls [`Ticker::run`], and tells whether it could.
pub type Start = fn() -> bool;

pub struct Ticker {
    clock: &'static dyn Clock,
    state: Mutex<State>,
    wake: Condvar,
    is_waiting: AtomicBool,
}

#[derive(Clone, Copy)]
enum Status {
    NotStarted(Start),
    Running(Start),
    /// It may not be started, or could not be.
    Absent,
}

struct State {
    status: Status,
    /// Each with its CPU time at its last tick.
    threads: Vec<(Arc<ThreadState>, u64)>,
    random: u64,
    period_ns: f64,
    saved_rounds: f64,
    /// What the period is multiplied by. It is above 1 while the program is mostly idle.
    stretch: f64,
    /// When the last round ran. `None` if it sent no tick, because every thread had one pending. No
    /// call can be missed in that state.
    last_round: Option<u64>,
    has_waited: bool,
}

impl Ticker {
    pub fn new(clock: &'static dyn Clock, seed: u64, start: Option<Start>) -> Self {
        let state = State {
            status: start.map_or(Status::Absent, Status::NotStarted),
            threads: Vec::new(),
            random: seed,
            period_ns: FIRST_PERIOD_NS,
            stretch: 1.0,
            has_waited: true,
            saved_rounds: MOST_SAVED_ROUNDS,
            last_round: None,
        };
        Self {
            clock,
            state: Mutex::new(state),
            wake: Condvar::new(),
            is_waiting: AtomicBool::new(false),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the thread will get ticks.
    pub fn subscribe(&self, thread: &Arc<ThreadState>) -> bool {
        let mut state = self.state();
        if let Status::NotStarted(start) = state.status {
            state.status = if start() { Status::Running(start) } else { Status::Absent };
        }
        let is_running = matches!(state.status, Status::Running(_));
        if is_running {
            push_shared(&mut state.threads, (thread.clone(), thread.info.source.cpu_ns()));
            self.wake.notify_one();
        }
        is_running
    }

    pub fn unsubscribe(&self, thread: &ThreadState) {
        let mut state = self.state();
        let had_threads = !state.threads.is_empty();
        state.threads.retain(|(other, _)| !std::ptr::eq(&**other, thread));
        if had_threads && state.threads.is_empty() {
            self.wake.notify_one();
        }
    }

    /// After a thread has taken its pending tick.
    pub fn acknowledge(&self) {
        if self.is_waiting.load(SeqCst) {
            let _state = self.state();
            self.wake.notify_one();
        }
    }

    /// The body of the ticker's thread.
    pub fn run(&self) {
        let mut account = Account::own();
        for round in 1_u64.. {
            let mut state = self.state();
            let delay = loop {
                if let Some(delay) = self.next_delay_in(&mut state) {
                    break delay;
                }
                account.charge_cpu();
                let limit = if state.threads.is_empty() { LONGEST_IDLE } else { Duration::MAX };
                let waited = self.wake.wait_timeout(state, limit);
                let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
                state = woken;
                account.count_wait();
                if let Status::Running(start) = state.status
                    && wait.timed_out()
                    && state.threads.is_empty()
                {
                    state.status = Status::NotStarted(start);
                    return;
                }
            };
            drop(state);
            std::thread::sleep(delay);
            self.round();
            account.count_wait();
            if round.is_multiple_of(8) || delay > Duration::from_millis(5) {
                account.charge_cpu();
            }
        }
    }

    /// Until the next round. `None` if the ticker must wait to be woken.
    fn next_delay_in(&self, state: &mut State) -> Option<Duration> {
        // Set before the threads are looked at, so that no acknowledgement is missed.
        self.is_waiting.store(state.last_round.is_none(), SeqCst);
        if state.last_round.is_none() && state.all_have_a_tick() {
            state.has_waited = true;
            return None;
        }
        self.is_waiting.store(false, SeqCst);
        Some(state.next_delay())
    }

    #[cfg(all(test, not(loom)))]
    pub fn next_delay(&self) -> Option<Duration> {
        self.next_delay_in(&mut self.state())
    }

    /// Sends a tick to each thread that has none pending.
    pub fn round(&self) {
        let state = &mut *self.state();
        let now = self.clock.now();
        let planned_ns = state.period_ns * state.stretch;
        let since = |last: u64| now.saturating_sub(last) as f64;
        let period_ns = state.last_round.map_or(planned_ns, since);
        let (mut used_ns, mut has_sent) = (0, false);
        for (thread, last_cpu_ns) in &mut state.threads {
            if thread.pending_tick.lock().is_some() {
                continue;
            }
            // Read the CPU clock twice. If it has moved, the thread is running.
            let [first, cpu_ns] = [(); 2].map(|()| thread.info.source.cpu_ns());
            let mut pending = thread.pending_tick.lock();
            thread.send_signal();
            let is_running = cpu_ns != first || cpu_ns == 0;
            *pending = Some(Tick { at: self.clock.now(), cpu_ns, is_running, period_ns });
            let before = std::mem::replace(last_cpu_ns, cpu_ns);
            used_ns += if cpu_ns == 0 { period_ns as u64 } else { cpu_ns.saturating_sub(before) };
            has_sent = true;
        }
        state.adapt(used_ns as f64, period_ns);
        state.last_round = has_sent.then_some(now);
    }
}

impl State {
    fn all_have_a_tick(&self) -> bool {
        self.threads.iter().all(|(thread, _)| thread.pending_tick.lock().is_some())
    }

    /// After a round that came `period_ns` after the last, in which the threads used `used_ns`.
    fn adapt(&mut self, used_ns: f64, period_ns: f64) {
        let is_busy = used_ns >= CPU_FOR_A_ROUND * period_ns;
        let earned = used_ns / (CPU_FOR_A_ROUND * self.period_ns);
        let saved =
            if self.stretch > 1.0 && !is_busy { -1.0 } else { self.saved_rounds + earned - 1.0 };
        self.saved_rounds = saved.clamp(0.0, MOST_SAVED_ROUNDS);
        let stretched =
            self.stretch * (CPU_FOR_AN_IDLE_ROUND_NS / used_ns.max(1.0)).clamp(0.5, 2.0);
        let longest = LONGEST_PERIOD_NS / self.period_ns;
        self.stretch = if saved >= 0.0 || is_busy { 1.0 } else { stretched.clamp(2.0, longest) };
        self.period_ns = (self.period_ns * PERIOD_GROWTH).min(STEADY_PERIOD_NS);
    }

    /// The time until the next round. After a wait it is uniform over a whole period. Otherwise the
    /// tick would always come at a fixed time after the program's event that ended the wait.
    fn next_delay(&mut self) -> Duration {
        let uniform = (split_mix(&mut self.random) >> 11) as f64 / (1_u64 << 53) as f64;
        let periods = if std::mem::take(&mut self.has_waited) {
            uniform
        } else {
            1.0 + JITTER * (2.0 * uniform - 1.0)
        };
        Duration::from_nanos((periods * self.period_ns * self.stretch) as u64)
    }
}
