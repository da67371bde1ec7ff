//! The names that the kernel defines for every CPU: hardware, cache and software events.

pub const TYPE_HARDWARE: u32 = 0;
pub const TYPE_SOFTWARE: u32 = 1;
pub const TYPE_TRACEPOINT: u32 = 2;
pub const TYPE_CACHE: u32 = 3;

/// Spellings, the canonical one first. The index is the kernel's number.
type Names = &'static [&'static [&'static str]];

pub const HARDWARE: Names = &[
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];

pub const SOFTWARE: Names = &[
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &["dummy"],
    &["bpf-output"],
    &["cgroup-switches"],
];

/// perf also takes `L2` for the last level. We do not: see `unknown`.
const CACHES: Names = &[
    &["L1-dcache", "l1-d", "l1d", "l1-data"],
    &["L1-icache", "l1-i", "l1i", "l1-instruction"],
    &["LLC"],
    &["dTLB", "d-tlb", "data-tlb"],
    &["iTLB", "i-tlb", "instruction-tlb"],
    &["branch", "bpu", "btb", "bpc"],
    &["node"],
];

/// The singular, the plural, then other spellings.
const OPERATIONS: Names = &[
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];

const RESULTS: Names = &[&["refs", "reference", "ops", "access"], &["misses", "miss"]];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generic {
    /// Canonical.
    pub name: String,
    pub type_id: u32,
    pub config: u64,
}

fn numbered(names: Names, type_id: u32, name: &str) -> Option<Generic> {
    let index = names.iter().position(|spellings| spellings.contains(&name))?;
    Some(Generic { name: names[index][0].to_owned(), type_id, config: index as u64 })
}

pub fn software(name: &str) -> Option<Generic> {
    numbered(SOFTWARE, TYPE_SOFTWARE, name)
}

/// A hardware or cache event.
pub fn hardware(name: &str) -> Option<Generic> {
    numbered(HARDWARE, TYPE_HARDWARE, name).or_else(|| {
        let (cache, operation, result) = cache_parts(name)?;
        cache_event(cache, operation, result)
    })
}

/// Takes one of `names` off the front of `text`, with the dash after it.
fn take(names: Names, text: &mut &str) -> Option<usize> {
    let (index, rest) = names.iter().enumerate().find_map(|(index, spellings)| {
        spellings.iter().find_map(|spelling| {
            let (front, rest) = text.split_at_checked(spelling.len())?;
            let after_dash = rest.strip_prefix('-').filter(|rest| !rest.is_empty());
            let rest = if rest.is_empty() { rest } else { after_dash? };
            front.eq_ignore_ascii_case(spelling).then_some((index, rest))
        })
    })?;
    *text = rest;
    Some(index)
}

/// `CACHE[-OPERATION][-RESULT]`, of which the last two may swap.
pub fn cache_parts(mut name: &str) -> Option<(usize, usize, usize)> {
    let cache = take(CACHES, &mut name)?;
    let operation = take(OPERATIONS, &mut name);
    let result = take(RESULTS, &mut name);
    let operation = operation.or_else(|| take(OPERATIONS, &mut name));
    name.is_empty().then_some((cache, operation.unwrap_or(0), result.unwrap_or(0)))
}

fn cache_event(cache: usize, operation: usize, result: usize) -> Option<Generic> {
    let (cache_name, spellings) = (CACHES[cache][0], OPERATIONS[operation]);
    if let ("L1-icache", "store") | ("iTLB" | "branch", "store" | "prefetch") =
        (cache_name, spellings[0])
    {
        return None;
    }
    let name = match result {
        0 => format!("{cache_name}-{}", spellings[1]),
        _ => format!("{cache_name}-{}-misses", spellings[0]),
    };
    let config = (cache | operation << 8 | result << 16) as u64;
    Some(Generic { name, type_id: TYPE_CACHE, config })
}

pub fn cache_names() -> impl Iterator<Item = String> {
    let kinds = |cache| (0..OPERATIONS.len()).flat_map(move |op| [(cache, op, 0), (cache, op, 1)]);
    let all = (0..CACHES.len()).flat_map(kinds);
    all.filter_map(|(cache, operation, result)| Some(cache_event(cache, operation, result)?.name))
}

/// The names under which a PMU's `events` folder may hold a hardware event, on x86 or on Arm.
pub fn sysfs_names(generic: &Generic) -> impl Iterator<Item = &'static str> {
    let on_arm = match &*generic.name {
        "cycles" => Some("cpu_cycles"),
        "instructions" => Some("inst_retired"),
        "cache-references" | "L1-dcache-loads" => Some("l1d_cache"),
        "cache-misses" | "L1-dcache-load-misses" => Some("l1d_cache_refill"),
        "branches" => Some("br_retired"),
        "branch-misses" => Some("br_mis_pred"),
        "bus-cycles" => Some("bus_cycles"),
        "stalled-cycles-frontend" => Some("stall_frontend"),
        "stalled-cycles-backend" => Some("stall_backend"),
        _ => None,
    };
    let on_x86 = HARDWARE.iter().find(|spellings| spellings[0] == generic.name);
    on_x86.into_iter().flat_map(|spellings| spellings.iter().copied()).chain(on_arm)
}

/// The software events that never count.
pub fn is_placeholder(name: &str) -> bool {
    ["dummy", "bpf-output"].contains(&name)
}
