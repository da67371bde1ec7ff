//! The profile's address samples: each address as a place in its module, under its scope's path.

use std::collections::{BTreeMap, HashMap};

use crate::counters::IN_KERNEL;
use crate::machine::Mappings;
use crate::profile::{AddressSamples, Interner, Location, Module, ScopePath, Stack};
use crate::record::collect::Totals;
use crate::record::path::{PathId, Place};

/// Adds the samples to `record`, which so far holds only the event and its period.
pub fn export_addresses(totals: &Totals, mappings: &Mappings, record: &mut AddressSamples) {
    let (mut modules, mut locations) = (Interner::default(), Interner::default());
    let mut location = |(module, address): (Module, u64)| {
        locations.place(Location { module: modules.place(module), address, frames: Vec::new() })
    };
    let without_file = |name: &str| (Module { path: name.to_owned(), ..Module::default() }, 0);
    let mut paths = ScopePaths { totals, all: Interner::default(), known: HashMap::new() };
    let mut stacks: BTreeMap<_, u64> = BTreeMap::new();
    for (origin, chain, samples) in totals.addresses.chains() {
        let find = |address| {
            mappings.find(address).filter(|_| !totals.remapped.has_changed(address, origin.epoch))
        };
        let sampled = match chain[0] {
            IN_KERNEL => without_file(Module::KERNEL),
            address => find(address).unwrap_or_else(|| without_file(Module::UNKNOWN)),
        };
        // Code built without frame pointers keeps data in that register, so the chain can continue
        // with garbage. Stop at the first address that is not code.
        let callers = chain[1..].iter().map_while(|&address| find(address));
        let chain: Vec<usize> = [sampled].into_iter().chain(callers).map(&mut location).collect();
        *stacks.entry((paths.place(origin.path as PathId), chain)).or_default() += samples;
    }
    let stack = |((path, locations), samples)| Stack { path, locations, samples };
    record.stacks = stacks.into_iter().map(stack).collect();
    (record.modules, record.locations) = (modules.into_list(), locations.into_list());
    record.paths = paths.all.into_list();
    let counts = totals.addresses.counts;
    (record.lost, record.gaps, record.overhead) = (counts.lost, counts.gaps, counts.overhead);
    record.unsampled_threads = totals.threads.saturating_sub(counts.sampled_threads);
}

struct ScopePaths<'a> {
    totals: &'a Totals,
    all: Interner<ScopePath>,
    known: HashMap<PathId, Option<usize>>,
}

impl ScopePaths<'_> {
    /// `None` outside all scopes. Work counts toward its parent, and a scope that calls itself
    /// directly toward its outermost call, as in the call tree.
    fn place(&mut self, id: PathId) -> Option<usize> {
        let paths = &self.totals.paths;
        let up = std::iter::successors(Some(id), |&id| paths[id].parent());
        let new: Vec<PathId> = up.take_while(|id| !self.known.contains_key(id)).collect();
        for id in new.into_iter().rev() {
            let (path, caller) = (paths[id], paths[id].parent());
            let parent = caller.and_then(|caller| self.known[&caller]);
            let place = match path.place {
                Place::Root | Place::Work { .. } => parent,
                _ if caller.is_some_and(|caller| paths[caller].scope == path.scope) => parent,
                Place::Under(_) | Place::Folded(_) => {
                    let info = &self.totals.scopes[path.scope.0 as usize];
                    let function = info.function.clone().filter(|function| *function != info.name);
                    Some(self.all.place(ScopePath { scope: info.name.clone(), parent, function }))
                }
            };
            self.known.insert(id, place);
        }
        self.known[&id]
    }
}
