//! What a session saves: the profile at its end, and with `PERFSCOPE_INTERVAL`, along the way.

use super::files::Files;
use crate::profile::{Data, Origin};
use crate::record::{Recording, Totals, export_interval};

pub struct Saver {
    pub files: Files,
    has_series: bool,
    /// The totals at the end of the last interval that was written. If a write fails, that interval
    /// becomes part of the next.
    saved: Totals,
}

impl Saver {
    pub fn new(files: Files, has_series: bool) -> Self {
        Self { files, has_series, saved: Totals::default() }
    }

    /// After a `reset`, the earlier intervals are no part of the totals.
    pub fn restart(&mut self) {
        self.saved = Totals::default();
        self.files.restart_series();
    }

    /// `totals` are those that `data` was made from.
    pub fn save(&mut self, recording: &Recording, data: &mut Data, totals: Option<Totals>) {
        let totals = totals.filter(|_| self.has_series);
        let mut interval =
            totals.as_ref().map(|totals| export_interval(recording, totals, &self.saved));
        if let Some(interval) = &mut interval {
            for name in
                data.events.iter().filter(|event| !event.is_available()).map(|event| &event.name)
            {
                interval.scopes.iter_mut().for_each(|scope| _ = scope.metrics.remove(name));
                interval.threads.iter_mut().for_each(|thread| _ = thread.totals.remove(name));
            }
            interval.origin = Origin {
                run: data.run.id.clone(),
                process: data.run.processes.concat(),
                started_unix_ms: data.run.started_unix_ms,
            };
        }
        if self.files.save(data, interval.as_ref())
            && let Some(totals) = totals
        {
            self.saved = totals;
        }
    }
}
