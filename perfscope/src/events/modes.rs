//! What modifiers mean for a count.

use super::encoded::Encoded;
use super::refusal::Refusal;
use super::syntax::{Body, Modifiers, Spec, Term};
use super::{Modes, terms};

/// The modes that the user named, if any.
pub fn asked_for(modifiers: Modifiers) -> Result<Option<Modes>, Refusal> {
    let unusable = [
        ('G', "counts only inside a guest that the thread runs"),
        ('e', "would shut every other event out of the PMU"),
        ('b', "needs perf's BPF programs"),
        ('R', "needs sampling"),
    ];
    if let Some((letter, why)) = unusable.iter().find(|(letter, _)| modifiers.has(*letter)) {
        return Err(
            Refusal::request(format!("the modifier `{letter}` {why}")).with_hint("leave it out")
        );
    }
    match (modifiers.has('u'), modifiers.has('k')) {
        (true, true) => Ok(Some(Modes::Both)),
        (true, false) => Ok(Some(Modes::User)),
        (false, true) => Ok(Some(Modes::Kernel)),
        (false, false) if modifiers.has('h') => {
            Err(Refusal::request("the modifier `h` alone counts only the hypervisor")
                .with_hint("use u, k or uk"))
        }
        (false, false) => Ok(None),
    }
}

/// Sets the `exclude` flags.
pub fn apply(event: &mut Encoded, modes: Modes, modifiers: Modifiers) {
    if !event.kind.tells_modes_apart() {
        return;
    }
    for encoding in &mut event.encodings {
        encoding.exclude_user = modes == Modes::Kernel;
        encoding.exclude_kernel = modes == Modes::User;
        encoding.exclude_hv = !modifiers.has('h');
    }
}

/// A note on what perf accepts and a count has no use for.
pub fn ignored(spec: &Spec) -> Option<&'static str> {
    let steers_sampling =
        |term: &Term| matches!(term, Term::Number(key, _) if terms::FOR_SAMPLING.contains(&&**key));
    let has_period =
        matches!(&spec.body, Body::Terms(_, terms) if terms.iter().any(steers_sampling));
    if has_period || "pPS".chars().any(|letter| spec.modifiers.has(letter)) {
        Some("precision and periods are for sampling, and are ignored: perfscope counts")
    } else if spec.modifiers.has('D') {
        Some("the modifier `D` is ignored: events are pinned whenever they all fit the PMU")
    } else {
        None
    }
}
