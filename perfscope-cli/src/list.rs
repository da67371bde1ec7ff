//! `perfscope list`: opens each event, since a name that encodes may still not count.

use std::collections::HashSet;
use std::io::Write;

use perfscope::__private::config::Filter;
use perfscope::__private::events::{PRESETS, resolve};
use perfscope::__private::machine::Machine;
use serde::Serialize;

use crate::events::{Listed, catalog, tracepoints};
use crate::exit::{Error, Outcome};
use crate::output::{BAD, DOUBTFUL, GOOD, HEADING, Stdout, tell};
use crate::trial::Trial;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  perfscope list cache
  perfscope list --counting 'l2_*'
  perfscope list sched:          tracepoints are listed only for a pattern with a colon")]
pub struct Args {
    /// Substrings or globs of names, or a kind: preset, hardware, software, cache, vendor, pmu
    pattern: Vec<String>,
    /// Leave out the events that do not count here
    #[arg(long)]
    counting: bool,
    /// Print an array of objects with `name`, `kind`, `counts` and `detail`
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: String,
    kind: &'static str,
    counts: bool,
    /// A preset of which only some events count.
    #[serde(skip)]
    is_partial: bool,
    /// Why not, or else what it counts.
    detail: Option<String>,
    /// Why not, without the fix.
    #[serde(skip)]
    cause: Option<String>,
}

pub fn run(args: &Args, out: &mut Stdout) -> Outcome {
    let trial = Trial::here();
    let listed = matching(&args.pattern.join(","), &trial.machine)?;
    let (total, longest) = (listed.len(), listed.iter().map(|listed| listed.name.len()).max());
    let rows = listed.into_iter().map(|listed| try_out(listed, &trial));
    let rows = rows.filter(|row| row.counts || !args.counting);
    if args.json {
        return Ok(out.json(&rows.collect::<Vec<_>>())?);
    }
    let width = longest.unwrap_or(0).clamp("event".len(), 44);
    writeln!(out, "{HEADING}{:width$}  {:10}  counts{HEADING:#}", "event", "kind")?;
    let (mut counting, mut told) = (0, HashSet::new());
    for Row { name, kind, counts, is_partial, detail, cause } in rows {
        let (style, verdict) = match (counts, is_partial) {
            (true, false) => (GOOD, "yes"),
            (true, true) => (DOUBTFUL, "partly"),
            (false, _) => (BAD, "no"),
        };
        // Hundreds of events can share one fix.
        let detail = detail.map(|detail| match counts || told.insert(detail.clone()) {
            true => format!(": {detail}"),
            false => format!(": {}", cause.unwrap_or(detail)),
        });
        let detail = detail.unwrap_or_default();
        writeln!(out, "{name:width$}  {kind:10}  {style}{verdict}{style:#}{detail}")?;
        counting += usize::from(counts);
        if out.is_closed() {
            break;
        }
    }
    Ok(writeln!(out, "\n{counting} of {total} count for a thread here")?)
}

fn matching(pattern: &str, machine: &Machine) -> Result<Vec<Listed>, Error> {
    let presets = PRESETS.map(|(name, _)| Listed { name: format!("@{name}"), kind: "preset" });
    let mut listed: Vec<_> = presets.into_iter().chain(catalog(machine)).collect();
    let is_kind =
        |kind: &str| pattern.split(',').any(|part| part.trim().eq_ignore_ascii_case(kind));
    // There are thousands, and the kernel takes tens of milliseconds to close each.
    let wants_tracepoints = pattern.contains(':') || is_kind("tracepoint");
    let tracepoints = if wants_tracepoints { tracepoints(machine) } else { Ok(vec![]) };
    listed.extend(tracepoints.iter().flatten().cloned());
    let filter = Filter::parse(pattern);
    listed.retain(|listed| filter.allows(&listed.name) || is_kind(listed.kind));
    if !listed.is_empty() {
        return Ok(listed);
    }
    // An alias, a raw code or a modifier is in no catalogue, and a slip deserves the nearest name.
    let mut reasons = Vec::new();
    for event in resolve(pattern, machine).events {
        match event.counting {
            Ok(_) => listed.push(Listed { name: event.requested, kind: "given" }),
            Err(reason) => {
                let hint = format!("no name matches `{}`", event.requested);
                let is_name =
                    !event.requested.contains(['*', '?']) && !event.requested.ends_with(':');
                let cause = if is_name { Some(reason) } else { tracepoints.clone().err() };
                reasons.push(cause.map_or(hint.clone(), |cause| format!("{hint}: {cause}")));
            }
        }
    }
    if listed.is_empty() {
        if reasons.is_empty() {
            reasons.push(format!("no name matches {pattern:?}"));
        }
        return Err(Error::Refused(reasons));
    }
    reasons.iter().for_each(|reason| tell(reason));
    Ok(listed)
}

fn try_out(Listed { name, kind }: Listed, trial: &Trial) -> Row {
    let (counted, refused): (Vec<_>, Vec<_>) =
        trial.events(&name).into_iter().partition(|tried| tried.refusal.is_none());
    let question = PRESETS.iter().find(|(preset, _)| name.strip_prefix('@') == Some(preset));
    let refusal =
        refused.first().filter(|_| counted.is_empty()).and_then(|tried| tried.refusal.as_ref());
    let detail = match (counted.first(), refused.first(), question) {
        (None, ..) => refusal.map(ToString::to_string),
        (Some(_), Some(_), _) => {
            let names: Vec<_> = refused.iter().map(|tried| &*tried.record.name).collect();
            Some(format!("without {}", names.join(", ")))
        }
        (Some(_), None, Some((_, question))) => Some((*question).to_owned()),
        (Some(tried), None, None) => tried.record.meaning.clone(),
    };
    let cause = refusal.map(|refusal| refusal.cause.to_string());
    Row { name, kind, counts: !counted.is_empty(), is_partial: !refused.is_empty(), detail, cause }
}
