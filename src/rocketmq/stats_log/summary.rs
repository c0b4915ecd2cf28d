//! What an import made of its lines.

use crate::model::Ranges;
use crate::model::stats::FLOWS;

/// How many lines met each fate, and what they added. Every line that is not blank is in exactly
/// one of the counts from `used` to `other`.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub used: u64,
    pub already_imported: u64,
    /// Lines in minutes that an embedding broker or the collector covered.
    pub recorded: u64,
    /// Lines of a series that events have fed in the same minute.
    pub posted: u64,
    /// Lines with the same series and stamp as an earlier line, but other values.
    pub doubled: u64,
    pub hour_and_day: u64,
    pub client: u64,
    /// Lines of a counter that the store holds as a gauge, or the reverse.
    pub wrong_kind: u64,
    pub unreadable: u64,
    pub other: u64,
    /// Lines whose stat or key breaks the rules for names. They are in one of the counts above too.
    pub invalid_names: u64,
    /// The file and line number of the first unreadable line.
    pub first_unreadable: Option<String>,
    /// Unix minutes, as are `recorded_minutes`.
    pub used_minutes: Ranges<i64>,
    pub recorded_minutes: Ranges<i64>,
    /// What the daily totals gain: puts, then gets.
    pub messages: [u64; 2],
    /// The delayed and transactional puts that were counted as sent, because their arrival is not
    /// logged.
    pub delayed: u64,
    pub transactional: u64,
    /// Transactional messages that were sent in minutes where the log may or may not include their
    /// arrival.
    pub doubtful: u64,
}

impl Summary {
    /// Notes what a stat has gained, if it is one of the daily totals.
    pub(super) fn add_messages(&mut self, stat: &str, gained: u64) {
        if let Some(flow) = FLOWS.iter().position(|flow| flow.counted == stat) {
            self.messages[flow] = self.messages[flow].saturating_add(gained);
        }
    }
}
