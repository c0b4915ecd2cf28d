//! What an import made of its lines.

use crate::model::Ranges;

/// Every line that is not blank is in exactly one of the counts.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    pub used: u64,
    pub already_imported: u64,
    /// In minutes that the store recorded or collected itself.
    pub recorded: u64,
    /// Of a series that events have fed in the same minute.
    pub posted: u64,
    /// With the series and stamp of a line just before, but other values.
    pub doubled: u64,
    pub hour_and_day: u64,
    pub client: u64,
    /// Of a stat that the store holds as the other kind.
    pub wrong_kind: u64,
    pub unreadable: u64,
    pub other: u64,
    /// Lines, among the others, whose stat or key breaks the rules for names.
    pub invalid_names: u64,
    /// The file and line.
    pub first_unreadable: Option<String>,
    /// Unix minutes, as are `recorded_minutes`.
    pub used_minutes: Ranges<i64>,
    pub recorded_minutes: Ranges<i64>,
    /// What the daily totals gain: puts, then gets.
    pub messages: [u64; 2],
    /// Of those puts, the ones counted as they were sent, because their arrival is not logged.
    pub delayed: u64,
    pub transactional: u64,
    /// Transactional messages that were sent, where the log does not show if it has their arrival.
    pub doubtful: u64,
}
