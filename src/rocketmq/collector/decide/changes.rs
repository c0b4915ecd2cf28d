//! What a task has found: counts, coverage, readings, happenings, and the cursors that follow.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::super::replies::{Offsets, Runtime};
use super::super::request::Name;
use super::super::state::{DeliveryCursor, Progress, Run, State, TopicCursor};
use super::Context;
use super::timeline::{Piece, Timeline};
use crate::model::{Happening, HappeningKind, MASTER, Quality, Source};
use crate::record::Tally;

/// Cursors to store, or with `None` to delete.
pub(in super::super) type Edits<T> = BTreeMap<Name, Option<T>>;

#[derive(Debug)]
pub(in super::super) struct Changes {
    /// The time of the readings and the happenings.
    pub now_ms: i64,
    pub counts: Vec<Count>,
    /// Milliseconds that are now known, each with the node that they speak for.
    pub covered: Vec<(u64, Source, Quality, Range<i64>)>,
    /// Time that earlier polls covered, and that has turned out to be still to come.
    pub retracted_ms: Option<Range<i64>>,
    /// A stat, a key and its reading. One without a value ends the gauge.
    pub gauges: Vec<(&'static str, Name, Option<u64>)>,
    pub runtime: Option<Runtime>,
    pub happenings: Vec<Happening>,
    /// Those that the store did not know as such.
    pub system_topics: BTreeSet<String>,
    /// Whether to tell the store that the broker is listed but cannot be polled.
    pub is_failing: bool,

    pub progress: Progress,
    pub run: Run,
    pub topics: Edits<TopicCursor>,
    pub groups: Edits<Offsets>,
    pub deliveries: Edits<DeliveryCursor>,

    /// Whether the node answered anything.
    pub is_answered: bool,
    /// Whether the node should be polled again without waiting for the interval.
    pub wants_poll: bool,
}

/// Traffic within one day.
#[derive(Clone, Debug)]
pub(in super::super) struct Count {
    pub source: Source,
    pub subject: Subject,
    pub tally: Tally,
    pub ms: Range<i64>,
    /// An estimate is spread over its time. What was observed belongs to the last minute of it.
    pub quality: Quality,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in super::super) enum Subject {
    Puts(Name),
    /// These two have a key, `topic@group`.
    Gets(Name),
    SendBacks(Name),
    /// The broker's total.
    DailyGets,
}

impl Changes {
    pub(super) fn new(state: &State, context: &Context<'_>) -> Self {
        let Progress { head, clock, .. } = &state.progress;
        Self {
            now_ms: state
                .run
                .clock
                .time_of(context.start, head.topics_ms, clock),
            counts: Vec::new(),
            covered: Vec::new(),
            retracted_ms: None,
            gauges: Vec::new(),
            runtime: None,
            happenings: Vec::new(),
            system_topics: BTreeSet::new(),
            is_failing: false,
            progress: state.progress.clone(),
            run: state.run.clone(),
            topics: Edits::new(),
            groups: Edits::new(),
            deliveries: Edits::new(),
            is_answered: false,
            wants_poll: false,
        }
    }

    /// Moves the cursors in memory. It is right only once the changes have been committed.
    pub fn apply(self, state: &mut State) {
        (state.progress, state.run) = (self.progress, self.run);
        apply(self.topics, &mut state.topics);
        apply(self.groups, &mut state.groups);
        apply(self.deliveries, &mut state.deliveries);
    }

    pub(super) fn count(
        &mut self,
        source: Source,
        subject: &Subject,
        piece: &Piece,
        quality: Quality,
        tally: Tally,
    ) {
        if !piece.is_taken && (tally.amount > 0 || tally.extra > 0) {
            self.counts.push(Count {
                source,
                subject: subject.clone(),
                tally,
                ms: piece.ms.clone(),
                quality,
            });
        }
    }

    /// Shares `tally` among the pieces of a timeline by their lengths.
    pub(super) fn count_evenly(
        &mut self,
        source: Source,
        subject: &Subject,
        timeline: &Timeline,
        tally: Tally,
    ) {
        let whole = timeline.ms();
        for piece in &timeline.pieces {
            let part = piece.ms.start - whole.start..piece.ms.end - whole.start;
            let tally = match whole.is_empty() {
                true => tally,
                false => tally.share(part, whole.end - whole.start),
            };
            self.count(source, subject, piece, timeline.quality, tally);
        }
    }

    /// Covers a timeline for the whole broker.
    pub(super) fn cover(&mut self, source: Source, timeline: &Timeline) {
        self.cover_from(source, timeline, i64::MIN);
    }

    pub(super) fn cover_from(&mut self, source: Source, timeline: &Timeline, from_ms: i64) {
        for Piece { ms, .. } in timeline.pieces.iter().filter(|piece| !piece.is_taken) {
            self.covered.push((
                MASTER,
                source,
                timeline.quality,
                ms.start.max(from_ms)..ms.end,
            ));
        }
    }

    /// A slave only adds to what its master's readings cover, so its time is marked only where it
    /// makes the sum an estimate.
    pub(super) fn mark_slave_estimated(&mut self, node: u64, source: Source, ms: Range<i64>) {
        self.covered.push((node, source, Quality::Estimated, ms));
    }

    pub(super) fn note(
        &mut self,
        kind: HappeningKind,
        subject: &str,
        size: Option<i64>,
    ) -> &mut Happening {
        self.happenings.push_mut(Happening {
            at_ms: self.now_ms,
            kind,
            subject: subject.to_owned(),
            size,
            detail: String::new(),
        })
    }
}

/// Has a cursor set or deleted, if that changes it.
pub(super) fn edit<T: PartialEq>(
    edits: &mut Edits<T>,
    held: &BTreeMap<Name, T>,
    name: &Name,
    value: Option<T>,
) {
    if held.get(name) != value.as_ref() {
        edits.insert(name.clone(), value);
    }
}

fn apply<T>(edits: Edits<T>, cursors: &mut BTreeMap<Name, T>) {
    for (name, value) in edits {
        match value {
            Some(value) => cursors.insert(name, value),
            None => cursors.remove(&name),
        };
    }
}
