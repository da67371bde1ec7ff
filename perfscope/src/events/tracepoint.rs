//! Tracepoints, which are numbered in tracefs.

use std::io::ErrorKind;

use super::refusal::{Reach, Refusal};
use crate::machine::Machine;
use crate::spelling::{excerpt, nearest};

const FOLDERS: [&str; 2] = ["kernel/tracing/events", "kernel/debug/tracing/events"];

/// The folder of the tracepoints, and the subsystems in it.
pub fn systems(machine: &Machine) -> Result<(&'static str, Vec<String>), Refusal> {
    let [usual, old] = FOLDERS.map(|folder| machine.sys_folder(folder).map(|all| (folder, all)));
    usual.or_else(|error| old.map_err(|_| error)).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => {
            Refusal::system("tracepoints need read access to /sys/kernel/tracing").with_fix(
                Reach::Host,
                "an administrator can give it \
             to one group with `mount -o remount,gid=GROUP,mode=750 /sys/kernel/tracing`",
            )
        }
        _ => Refusal::system(
            "this reads as a tracepoint, and tracefs is not mounted at /sys/kernel/tracing",
        ),
    })
}

pub fn id(machine: &Machine, system: &str, event: &str) -> Result<u64, Refusal> {
    let find = |names: &[String], typed: &str, what: &str| {
        let found = names.iter().find(|name| name.eq_ignore_ascii_case(typed));
        found.cloned().ok_or_else(|| {
            let near = nearest(typed, names.iter().map(String::as_str));
            let refusal =
                Refusal::request(format!("this kernel has no {what} `{}`", excerpt(typed)));
            match near {
                Some(near) => refusal.with_hint(format!("did you mean `{near}`?")),
                None => refusal,
            }
        })
    };
    let (folder, systems) = systems(machine)?;
    let folder = format!("{folder}/{}", find(&systems, system, "tracepoint subsystem")?);
    let event = find(&machine.sys_folder(&folder).unwrap_or_default(), event, "tracepoint")?;
    let file = format!("{folder}/{event}/id");
    let id = machine.sys(&file).and_then(|id| id.parse().ok());
    id.ok_or_else(|| {
        Refusal::request(format!("the tracepoint's number cannot be read from /sys/{file}"))
    })
}
