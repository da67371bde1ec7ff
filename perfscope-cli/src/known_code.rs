//! Assembly whose event counts no compiler can change. On other architectures no counter opens, so
//! the fallbacks there need not be exact.

use perfscope::__private::counters::{Access, Plan, Source};
use perfscope::__private::profile::metric;

/// One `asm!` for each architecture, with the same operands. None may touch memory that is not theirs.
macro_rules! assembly {
    (x86_64 $x86:tt aarch64 $arm:tt riscv64 $riscv:tt $($operands:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        assembly!(@one $x86 $($operands)*);
        #[cfg(target_arch = "aarch64")]
        assembly!(@one $arm $($operands)*);
        #[cfg(target_arch = "riscv64")]
        assembly!(@one $riscv $($operands)*);
    };
    (@one [$($line:literal),*] $($operands:tt)*) => {
        // SAFETY: it changes only the registers that it names, and the flags.
        unsafe { std::arch::asm!($($line,)* $($operands)*, options(nostack)) }
    };
}

/// Exactly `INSTRUCTIONS` instructions, which must be even and from 4 to 4,096.
#[inline(always)]
pub fn exactly<const INSTRUCTIONS: u64>() {
    assembly! {
        x86_64 ["mov {left}, {turns}", "nop", "2: dec {left}", "jnz 2b"]
        aarch64 ["mov {left}, {turns}", "nop", "2: subs {left}, {left}, 1", "b.ne 2b"]
        riscv64 ["li {left}, {turns}", "nop", "2: addi {left}, {left}, -1", "bnez {left}, 2b"]
        left = out(reg) _, turns = const INSTRUCTIONS / 2 - 1
    }
}

/// Two instructions for each turn, one of them a branch. `turns` is not 0.
#[inline(always)]
pub fn spin(turns: u64) {
    assembly! {
        x86_64 ["2: dec {left}", "jnz 2b"]
        aarch64 ["2: subs {left}, {left}, 1", "b.ne 2b"]
        riscv64 ["2: addi {left}, {left}, -1", "bnez {left}, 2b"]
        left = inout(reg) turns => _
    }
    _ = turns;
}

/// The additions in one turn of [`add_in_a_chain`].
pub const CHAIN: u64 = 100;

/// Each addition depends on the previous one, so it takes one cycle. It adds two registers, because
/// some CPUs fold additions of a constant at rename, with no latency.
#[inline(always)]
pub fn add_in_a_chain(turns: u64) {
    assembly! {
        x86_64 ["2:", ".rept {pairs}", "add {a}, {b}", "add {b}, {a}", ".endr", "dec {left}", "jnz 2b"]
        aarch64 ["2:", ".rept {pairs}", "add {a}, {a}, {b}", "add {b}, {b}, {a}", ".endr", "subs {left}, {left}, 1", "b.ne 2b"]
        riscv64 ["2:", ".rept {pairs}", "add {a}, {a}, {b}", "add {b}, {b}, {a}", ".endr", "addi {left}, {left}, -1", "bnez {left}, 2b"]
        left = inout(reg) turns => _, a = inout(reg) 1_u64 => _, b = inout(reg) 2_u64 => _, pairs = const CHAIN / 2
    }
    _ = turns;
}

/// Two branches for each turn: the loop's, and one on the top bit of a linear congruential
/// generator. That is a coin toss, unless the `multiplier` is 0.
#[inline(always)]
pub fn branch_on_a_generator(turns: u64, multiplier: u64) {
    assembly! {
        x86_64 ["2: imul {x}, {m}", "inc {x}", "js 3f", "nop", "3: dec {left}", "jnz 2b"]
        aarch64 ["2: mul {x}, {x}, {m}", "add {x}, {x}, 1", "tbnz {x}, 63, 3f", "nop", "3: subs {left}, {left}, 1", "b.ne 2b"]
        riscv64 ["2: mul {x}, {x}, {m}", "addi {x}, {x}, 1", "bltz {x}, 3f", "nop", "3: addi {left}, {left}, -1", "bnez {left}, 2b"]
        left = inout(reg) turns => _, x = inout(reg) 1_u64 => _, m = in(reg) multiplier
    }
    _ = (turns, multiplier);
}

/// What a counter gives for [`spin`], read with no annotation. `None` if it never stayed on the PMU.
pub fn count_spin(plan: &Plan, access: Access, turns: u64) -> Option<u64> {
    let counters = plan.counters(access);
    let counter =
        plan.layout.counters.iter().find(|counter| counter.name == metric::INSTRUCTIONS)?;
    let (mut before, mut after) = (plan.layout.reading(), plan.layout.reading());
    let mut count = |turns| {
        counters.read_before(&mut before);
        spin(std::hint::black_box(turns));
        counters.read_after(&mut after);
        let delta = plan.layout.between(counter, &before, &after)?;
        (delta.missed_ns == 0).then_some(delta.count)
    };
    // Subtracting a short run from a long one cancels the cost of the reads. Take the minimum, as
    // an interrupt can only add.
    let mut least = |turns| (0..5).filter_map(|_| count(turns)).min();
    let [short, long] = std::hint::black_box([1, 1 + turns]).map(&mut least);
    Some(long?.saturating_sub(short?))
}
