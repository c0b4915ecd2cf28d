//! Finds out from when on a broker's disk still holds every message.
//!
//! All queues share one log, which expires from its start. So if any message is still there, all
//! later ones are too.

use super::index::Index;
use super::runtime::NodeReport;
use super::timeline::Timeline;
use crate::rocketmq::collector::replies::QueueRange;
use crate::rocketmq::collector::request::Name;

/// What some queues held at the start of each piece of a timeline.
pub struct RetainedMessages {
    pieces: Vec<PieceStart>,
    /// On our clock, as is `boot_ms`.
    earliest_ms: Option<i64>,
    boot_ms: Option<i64>,
    end_ms: i64,
    has_messages: bool,
    has_expired: bool,
    has_unknown: bool,
}

struct PieceStart {
    at_ms: i64,
    /// Whether any queue had taken a message before that time, and whether such a message is still
    /// stored.
    had_taken: bool,
    still_holds: bool,
}

impl RetainedMessages {
    pub fn read<'t>(
        index: &Index<'_, '_>,
        report: &NodeReport,
        topics: impl Iterator<Item = (&'t Name, &'t [QueueRange])>,
        timeline: &Timeline,
    ) -> Self {
        let starts = timeline.pieces.iter().map(|piece| PieceStart {
            at_ms: piece.ms.start,
            had_taken: false,
            still_holds: false,
        });
        let mut holdings = Self {
            pieces: starts.collect(),
            earliest_ms: report.earliest_ms.map(|ms| ms - index.skew_ms),
            boot_ms: report.boot_ms.map(|ms| ms - index.skew_ms),
            end_ms: timeline.ms().end,
            has_messages: false,
            has_expired: false,
            has_unknown: false,
        };
        for (topic, queues) in topics {
            for queue in queues {
                holdings.has_messages |= queue.max > 0;
                holdings.has_expired |= queue.min > 0;
                for piece in &mut holdings.pieces {
                    let found = index.offset_at(topic, queue, piece.at_ms);
                    let offset = found.ok().and_then(|found| found.offset());
                    holdings.has_unknown |= offset.is_none();
                    piece.had_taken |= offset != Some(0);
                    piece.still_holds |= offset > Some(queue.min);
                }
            }
        }
        holdings
    }

    /// The time from which no message can have expired, or been misplaced by a failed search.
    pub fn whole_from_ms(&self) -> i64 {
        let proven = self
            .pieces
            .iter()
            .find(|piece| piece.still_holds || !self.has_expired);
        let times = proven
            .map(|piece| piece.at_ms)
            .into_iter()
            .chain(self.earliest_ms);
        times
            .min()
            .filter(|_| !self.has_unknown)
            .unwrap_or(i64::MAX)
    }

    /// The time before which the broker shows no sign of having existed: it had not booted, and has
    /// no message from then. A new broker must not change what is known of the time before it.
    pub fn existed_from_ms(&self) -> i64 {
        let Some(boot_ms) = self.boot_ms else {
            return i64::MIN;
        };
        let ends = self
            .pieces
            .iter()
            .skip(1)
            .map(|next| (next.at_ms, next.had_taken));
        let mut pieces = self
            .pieces
            .iter()
            .zip(ends.chain([(self.end_ms, self.has_messages)]));
        let Some((first, (end_ms, _))) = pieces.find(|(_, (_, had_taken))| *had_taken) else {
            return boot_ms;
        };
        let earliest_ms = self
            .earliest_ms
            .filter(|ms| (first.at_ms..end_ms).contains(ms) && !first.had_taken);
        boot_ms.min(earliest_ms.unwrap_or(first.at_ms))
    }
}
