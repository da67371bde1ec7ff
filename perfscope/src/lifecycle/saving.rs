//! What a session saves: the profile at its end, and with `PERFSCOPE_INTERVAL`, along the way.

use super::files::Files;
use super::session::Session;
use crate::config::Output;
use crate::profile::{Data, Origin};
use crate::record::Watermark;

pub struct Saver {
    pub files: Files,
    has_series: bool,
    /// Where the last interval that reached the file ended. One that did not joins the next.
    saved: Watermark,
    saved_ns: u64,
}

impl Saver {
    pub fn new(out: Output, has_series: bool) -> Self {
        Self { files: Files::new(out), has_series, saved: Watermark::default(), saved_ns: 0 }
    }

    /// After a `reset`, the earlier intervals are no part of the totals.
    pub fn restart(&mut self) {
        (self.saved, self.saved_ns) = Default::default();
        self.files.restart_series();
    }

    /// Saves the profile as it stands, and gives it.
    pub fn save(&mut self, session: &Session, ended_by: &str) -> Data {
        let mut ended = None;
        let data = session.profile(ended_by, |recording, data| match self.has_series {
            true => ended = Some(recording.end_interval(data, &self.saved)),
            false => drop(recording.publish(data)),
        });
        let (mut interval, watermark) = ended.unzip();
        if let Some(interval) = &mut interval {
            (interval.start_ns, interval.end_ns) = (self.saved_ns, data.run.elapsed_ns);
            interval.origin = Origin {
                run: data.run.id.clone(),
                process: data.run.processes.concat(),
                started_unix_ms: data.run.started_unix_ms,
            };
        }
        if self.files.save(&data, interval.as_ref()) {
            (self.saved, self.saved_ns) = (watermark.unwrap_or_default(), data.run.elapsed_ns);
        }
        data
    }
}
