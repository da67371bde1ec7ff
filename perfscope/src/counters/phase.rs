//! Gives each thread's samples a random phase.
//!
//! The kernel takes an event's first sample after one whole period. Threads that live for only a
//! few periods would all be sampled at the same points of their work, or never. The kernel cannot
//! be given a phase, so a ring starts with a shorter, random period, and its samples are thinned
//! out to one for each whole period until the real one is set.

/// Bounds what sampling can cost a young thread.
const MOST_TIMES_FASTER: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Phase {
    /// The one that each sample which is kept stands for.
    pub period: u64,
    pub kernel_period: u64,
    /// The events from the kernel's last sample until the next one that is wanted.
    until_wanted: i64,
}

impl Phase {
    /// The first sample falls anywhere within the first period. The kernel takes none below `shortest`.
    pub fn random(period: u64, shortest: u64, random: u64) -> Self {
        let first = (1 + random % period).max(period / MOST_TIMES_FASTER).max(shortest).min(period);
        Self { period, kernel_period: first, until_wanted: first as i64 }
    }

    /// The kernel has the real period, so every sample is kept.
    pub fn settled(period: u64) -> Self {
        Self { period, kernel_period: period, until_wanted: period as i64 }
    }

    /// Whether to keep the kernel's next sample: whether it is the nearest to one that is wanted.
    pub fn keeps_next(&mut self) -> bool {
        self.until_wanted -= self.kernel_period as i64;
        let is_nearest = self.until_wanted <= (self.kernel_period / 2) as i64;
        self.until_wanted += if is_nearest { self.period as i64 } else { 0 };
        is_nearest
    }

    /// How many of so many of the kernel's samples would have been kept.
    pub fn kept_of(&self, samples: u64) -> u64 {
        (u128::from(samples) * u128::from(self.kernel_period)).div_ceil(self.period.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_of_any_length_get_samples_in_proportion() {
        for length in [200, 500, 1_000, 1_570, 3_300, 20_000] {
            let kept = |random| {
                let mut phase = Phase::random(1_000, 1, random);
                (0..length / phase.kernel_period).filter(|_| phase.keeps_next()).count()
            };
            let samples = (0..1_000).map(kept).sum::<usize>() as f64;
            assert!((samples / length as f64 - 1.0).abs() < 0.05, "{samples} for {length}");
        }
    }
}
