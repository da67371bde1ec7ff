//! Splits events into groups that fit the PMU, and keeps together those that belong together.

/// Packs the events `0..count` into groups. `bonds` are sets of events that should share a group,
/// such as a ratio's operands, the most important first. An event that does not fit even alone is
/// left out.
pub fn pack(
    count: usize,
    bonds: &[Vec<usize>],
    fits: impl FnMut(&[usize]) -> bool,
) -> Vec<Vec<usize>> {
    let mut packer = Packer { groups: Vec::new(), fits };
    let all: Vec<usize> = (0..count).collect();
    if packer.place(&all) {
        return packer.groups;
    }
    for family in families(bonds) {
        if !packer.place(&family) {
            for bond in bonds.iter().filter(|bond| bond.iter().any(|event| family.contains(event)))
            {
                packer.place(bond);
            }
        }
    }
    for event in all {
        packer.place(&[event]);
    }
    packer.groups
}

/// The unions of the bonds that overlap.
fn families(bonds: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut families: Vec<Vec<usize>> = Vec::new();
    for bond in bonds {
        let related =
            families.extract_if(.., |family| family.iter().any(|event| bond.contains(event)));
        let mut family: Vec<usize> = related.flatten().chain(bond.iter().copied()).collect();
        family.sort_unstable();
        family.dedup();
        families.push(family);
    }
    families.sort();
    families
}

struct Packer<F> {
    groups: Vec<Vec<usize>>,
    fits: F,
}

impl<F: FnMut(&[usize]) -> bool> Packer<F> {
    /// Puts the members of `set` that have no group yet into one, with the others if there is room.
    fn place(&mut self, set: &[usize]) -> bool {
        let is_placed = |event: &usize| self.groups.iter().any(|group| group.contains(event));
        let waiting: Vec<usize> = set.iter().copied().filter(|event| !is_placed(event)).collect();
        if waiting.is_empty() {
            return true;
        }
        let mut choices: Vec<&mut Vec<usize>> = self.groups.iter_mut().collect();
        choices.sort_by_key(|group| !group.iter().any(|event| set.contains(event)));
        for group in choices {
            let joined = [&group[..], &waiting].concat();
            if (self.fits)(&joined) {
                *group = joined;
                return true;
            }
        }
        let fits_alone = (self.fits)(&waiting);
        if fits_alone {
            self.groups.push(waiting);
        }
        fits_alone
    }
}

#[cfg(test)]
mod tests {
    use super::pack;

    #[test]
    fn events_that_fit_make_one_group() {
        assert_eq!(pack(3, &[vec![0, 2]], |set| set.len() <= 4), [[0, 1, 2]]);
    }

    #[test]
    fn operands_stay_together() {
        let bonds = [vec![0, 6], vec![1, 5], vec![6, 3]];
        let groups = pack(7, &bonds, |set| set.len() <= 4);
        assert_eq!(groups, [vec![0, 3, 6, 2], vec![1, 5, 4]]);
    }

    #[test]
    fn a_family_that_is_too_large_splits_between_its_bonds() {
        let bonds = [vec![0, 1], vec![2, 3], vec![1, 2], vec![0, 4]];
        assert_eq!(pack(5, &bonds, |set| set.len() <= 3), [vec![0, 1, 4], vec![2, 3]]);
    }

    #[test]
    fn an_event_that_never_fits_takes_no_other_with_it() {
        assert_eq!(pack(3, &[vec![0, 1]], |set| !set.contains(&1)), [[0, 2]]);
    }
}
