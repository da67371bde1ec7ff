//! From the batches of calls that calibration measured to the cost of each step.

use crate::record::costs::Step;

/// The allowance for error, as a multiple of the range of the rounds. For three rounds it is about
/// half of a 95% Student's t interval.
const RANGES_IN_ERROR: f64 = 1.5;

/// Nanoseconds, and then one count for each counter. A counter that was off the PMU gives NaN,
/// which then spreads to every result that depends on it.
pub type Figures = Vec<f64>;

/// The cost of each [`Step`], and then
/// [`Costs::time_inside_timed`](crate::record::costs::Costs::time_inside_timed).
type StepCosts = [Figures; Step::COUNT + 1];

fn combine(first: &Figures, second: &Figures, how: impl Fn(f64, f64) -> f64) -> Figures {
    first.iter().zip(second).map(|(&first, &second)| how(first, second)).collect()
}

fn less(first: &Figures, second: &Figures) -> Figures {
    combine(first, second, |first, second| first - second)
}

/// A batch of calls to an annotated function, and one to the same function without the annotation.
#[derive(Clone)]
pub struct Trial {
    pub calls: u32,
    pub annotated: Figures,
    pub bare: Figures,
    /// The mean of the annotated calls, as the recorder measured them.
    pub inside: Figures,
}

impl Trial {
    /// What the annotation adds to a call.
    fn per_call(&self) -> Figures {
        let per_call = |annotated, bare| (annotated - bare) / f64::from(self.calls);
        combine(&self.annotated, &self.bare, per_call)
    }
}

#[derive(Clone)]
pub struct Round {
    /// Of plain, keyed and polled calls that are only counted. Then of plain calls that are timed,
    /// timed on the slow path, and read.
    pub trials: [Trial; 6],
    /// A batch with no calls, which holds one [`Step::Pause`].
    pub pause: Figures,
}

impl Round {
    /// Whether every counter was on the PMU throughout.
    pub fn is_whole(&self) -> bool {
        self.step_costs().iter().flatten().all(|cost| !cost.is_nan())
    }

    /// The lower of each figure. A NaN gives way to the other round's figure.
    fn least(mut self, other: &Self) -> Self {
        let lower = |ours: &mut Figures, theirs| *ours = combine(ours, theirs, f64::min);
        for (ours, theirs) in self.trials.iter_mut().zip(&other.trials) {
            lower(&mut ours.annotated, &theirs.annotated);
            lower(&mut ours.bare, &theirs.bare);
            lower(&mut ours.inside, &theirs.inside);
        }
        lower(&mut self.pause, &other.pause);
        self
    }

    fn step_costs(&self) -> StepCosts {
        let [call, keyed, poll, timed, sampled, read] = self.trials.each_ref().map(Trial::per_call);
        let [.., inside_timed, inside_sampled, inside_read] =
            self.trials.each_ref().map(|trial| &trial.inside);
        // A timed call does not read the counters, so we cannot see how much of its cost falls
        // between the two timestamps. Assume half.
        let mut charged_sampled = combine(&sampled, &call, |all, call| (all - call) / 2.0);
        charged_sampled[0] = inside_sampled[0];
        // The meter later subtracts the hot path's counts from the window after the entry, so they
        // must not be in this step too. It subtracts no time for the hot path.
        let mut charged_read = less(inside_read, &call);
        charged_read[0] = inside_read[0];
        let outside = |all: &Figures, inside: &Figures| less(&less(all, &call), inside);
        let (sampled, read) = (outside(&sampled, &charged_sampled), outside(&read, &charged_read));
        let [keyed, poll, timed] = [keyed, poll, timed].map(|all| less(&all, &call));
        let (pause, inside_timed) = (self.pause.clone(), vec![inside_timed[0]; call.len()]);
        [
            call,
            keyed,
            poll,
            timed,
            charged_sampled,
            sampled,
            charged_read,
            read,
            pause,
            inside_timed,
        ]
    }
}

/// The costs by each batch's cheapest round, or 0 for a counter that was never on the PMU for it.
///
/// Cold caches, interrupts and preemption only add to a batch. They can move a difference of two
/// batches either way, by milliseconds, so the minimum is taken before anything is subtracted.
pub fn costs(rounds: &[Round]) -> StepCosts {
    let least = rounds.iter().fold(rounds[0].clone(), Round::least);
    let or_zero = |cost: f64| if cost.is_nan() { 0.0 } else { cost };
    least.step_costs().map(|costs| costs.into_iter().map(or_zero).collect())
}

/// How far off the cost of [`Step::InsideRead`] may be, judging by how the rounds differ.
pub fn errors(rounds: &[Round]) -> Figures {
    let costs: Vec<StepCosts> = rounds.iter().map(Round::step_costs).collect();
    let extreme = |which: fn(f64, f64) -> f64| {
        let inside = costs.iter().map(|costs| costs[Step::InsideRead as usize].clone());
        inside.reduce(|so_far, next| combine(&so_far, &next, which)).unwrap_or_default()
    };
    let error = |most: f64, least: f64| (RANGES_IN_ERROR * (most - least)).max(0.0);
    combine(&extreme(f64::max), &extreme(f64::min), error)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PREEMPTED_NS: f64 = 3e6;

    /// With one counter, which counts twice the nanoseconds.
    fn quiet_round() -> Round {
        let figures = |ns: f64| vec![ns, 2.0 * ns];
        let trial = |(each_ns, inside_ns): (f64, f64)| Trial {
            calls: 2,
            annotated: figures(100.0 + 2.0 * each_ns),
            bare: figures(100.0),
            inside: figures(inside_ns),
        };
        let counted = [5.0, 7.0, 9.0].map(|each_ns| (each_ns, f64::NAN));
        let [plain, keyed, poll] = counted;
        let trials = [plain, keyed, poll, (45.0, 30.0), (85.0, 50.0), (905.0, 600.0)].map(trial);
        Round { trials, pause: figures(100.0) }
    }

    #[test]
    fn a_batch_that_was_undisturbed_once_gives_its_true_cost() {
        let truth = costs(&[quiet_round()]);
        let time = truth.each_ref().map(|costs| costs[0]);
        assert_eq!(time, [5.0, 2.0, 4.0, 40.0, 50.0, 30.0, 600.0, 300.0, 100.0, 30.0]);
        for trial in 0..6 {
            let mut rounds = [quiet_round(), quiet_round(), quiet_round()];
            rounds[0].trials[trial].bare[0] += PREEMPTED_NS;
            rounds[1].trials[trial].bare[0] += PREEMPTED_NS;
            rounds[2].trials[trial].annotated[0] += PREEMPTED_NS;
            rounds[2].trials[trial].inside[0] += PREEMPTED_NS / 2.0;
            rounds[0].trials[trial].annotated[1] = f64::NAN;
            assert_eq!(costs(&rounds), truth, "trial {trial}");
        }
    }

    #[test]
    fn the_error_spans_the_rounds_in_which_the_counter_ran() {
        let mut rounds = [quiet_round(), quiet_round(), quiet_round()];
        rounds[0].trials[5].inside[1] = f64::NAN;
        rounds[1].trials[5].inside[1] += 10.0;
        assert_eq!(errors(&rounds), [0.0, 15.0]);
        assert_eq!(rounds.each_ref().map(Round::is_whole), [false, true, true]);
        assert_eq!(errors(&rounds[..1]), [0.0, 0.0]);
    }
}
