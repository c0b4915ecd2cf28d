//! Fills in the topics' bytes, from the queues' indexes, for a time that no window covers.
//!
//! A long gap takes several refills, each of which does some topics and is committed on its own.

use std::ops::Range;

use super::Context;
use super::changes::{Changes, Subject};
use super::expiry::RetainedMessages;
use super::index::{Index, Sampling, Stretch, all};
use super::overlap::Overlap;
use super::readings::{Lookup, Pending};
use super::runtime::NodeReport;
use super::timeline::Timeline;
use crate::model::{Quality, Source};
use crate::record::Tally;
use crate::rocketmq::collector::replies::{Filter, QueueRange};
use crate::rocketmq::collector::request::{Answer, Name, Order, Request};
use crate::rocketmq::collector::state::{BrokerState, ByteGap};

/// The messages that a topic took in each piece of a timeline, and then in each span of its overlap
/// with the next window.
type StretchesByPiece = Vec<Vec<Stretch>>;

pub fn refill(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    changes: &mut Changes,
) -> Result<(), Pending> {
    let Some(gap) = state
        .progress
        .sweeps
        .byte_gaps
        .first()
        .filter(|_| context.is_master())
    else {
        return Ok(());
    };
    let outcome = refill_some(gap, state, context, ask, changes);
    ask.wait()?;
    let gaps = &mut changes.progress.sweeps.byte_gaps;
    match (outcome, gaps.first_mut()) {
        (Ok(Some(rest)), Some(gap)) => *gap = rest,
        // It is tried again after the next sweep.
        (Err(failure), _) if !failure.is_lasting() => return Ok(()),
        _ => drop(gaps.drain(..1)),
    }
    changes.is_answered = true;
    Ok(())
}

/// Returns what is left of the gap. After a failure nothing has been counted.
fn refill_some(
    gap: &ByteGap,
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    changes: &mut Changes,
) -> Answer<Option<ByteGap>> {
    let (table, listed) = (ask.runtime(Order::Before), ask.list(Request::Topics));
    let (report, listed) = (NodeReport::of(table?), listed?);
    let index = Index::new(ask, &report, state.progress.clock.skew());
    let timeline = context.timeline(gap.ms.clone(), Quality::Estimated);
    let overlap = (gap.next_window.as_ref()).map(|_| Overlap::of(&timeline, gap.is_backfill));
    let spans = overlap.as_ref().map_or(0, |it| it.spans().len());

    let is_ours = |name: &str| gap.slice.holds(name) && context.counts_topic(name);
    let mut left = listed
        .names
        .iter()
        .filter(|(name, _)| ***name > gap.done_through && is_ours(name))
        .peekable();
    let (mut chosen, mut searches) = (Vec::new(), 0);
    while let Some((name, readable)) = left.next_if(|_| searches < context.limits.searches) {
        searches += (*readable).max(1) as usize * (timeline.pieces.len() + spans + 1);
        chosen.push((*name, *readable));
    }
    let topics = all(chosen
        .iter()
        .map(|(name, readable)| Ok((*name, ask.queues(&context.listing.name, name, *readable)?))))?;
    let pieces = all(topics
        .iter()
        .map(|(name, queues)| locate(&index, name, queues, &timeline, overlap.as_ref())))?;
    let holdings = RetainedMessages::read(
        &index,
        &report,
        topics.iter().map(|(name, queues)| (*name, &queues[..])),
        &timeline,
    );

    // The requests are shared among all the refills of the gap.
    let stretches = pieces.iter().flatten().flatten().map(Vec::len).sum();
    let all_topics = listed
        .names
        .keys()
        .filter(|name| context.counts_topic(name))
        .count();
    let sampling = Sampling::new(
        stretches,
        (context.limits.index_requests * topics.len()).div_ceil(all_topics.max(1)),
    );
    let measure = |pieces: &StretchesByPiece| {
        all(pieces
            .iter()
            .map(|stretches| bytes(&index, stretches, sampling)))
    };
    let found = all(pieces
        .iter()
        .map(|pieces| pieces.as_ref().map(measure).transpose()))?;

    let source = if gap.is_backfill {
        Source::BackfillBytes
    } else {
        Source::PutBytes
    };
    let mut is_whole = true;
    for ((name, _), found) in topics.iter().zip(found) {
        is_whole &= found
            .as_ref()
            .is_some_and(|pieces| pieces.iter().all(Option::is_some));
        let found = found.into_iter().flatten().map(|bytes| bytes.unwrap_or(0));
        let mut found = Vec::from_iter(found);
        let around = found.split_off(timeline.pieces.len().min(found.len()));
        if let (Some(last), Some(around), Some(window)) = (
            found.last_mut(),
            Overlap::measured(&around),
            &gap.next_window,
        ) {
            let window_sum = window.get(*name).copied().unwrap_or(0);
            *last = last.saturating_add(around.uncounted(window_sum));
        }
        for (piece, bytes) in timeline.pieces.iter().zip(found) {
            let tally = Tally::new(0, 0, bytes);
            changes.count(
                source,
                &Subject::Puts((*name).clone()),
                piece,
                Quality::Estimated,
                tally,
            );
        }
    }

    let whole_from_ms = match gap.is_backfill {
        _ if !is_whole => i64::MAX,
        true => state.progress.sweeps.backfill_whole_from_ms,
        false => holdings.whole_from_ms(),
    };
    let whole_from_ms = gap.whole_from_ms.max(whole_from_ms);
    match chosen.last().filter(|_| left.peek().is_some()) {
        Some((name, _)) => Ok(Some(ByteGap {
            done_through: (*name).clone(),
            whole_from_ms,
            ..gap.clone()
        })),
        None => {
            changes.cover_from(source, &timeline, whole_from_ms);
            Ok(None)
        }
    }
}

/// `None` if the broker cannot say where the gap starts or ends.
fn locate(
    index: &Index<'_, '_>,
    topic: &Name,
    queues: &[QueueRange],
    timeline: &Timeline,
    overlap: Option<&Overlap<Range<i64>>>,
) -> Answer<Option<StretchesByPiece>> {
    let own_ms = timeline.ms().start..overlap.map_or(timeline.ms().end, Overlap::start_ms);
    let spans = Vec::from_iter(overlap.into_iter().flat_map(Overlap::spans));
    let searched = all(queues.iter().map(|queue| {
        let offsets_in = |ms: &Range<i64>| {
            let [start, end] = [ms.start, ms.end].map(|at_ms| index.offset_at(topic, queue, at_ms));
            Ok((start?.offset().zip(end?.offset())).map(|(start, end)| start..end))
        };
        let (own, around) = (
            offsets_in(&own_ms),
            all(spans.iter().map(|ms| offsets_in(ms))),
        );
        let at_cuts = index.at_cuts(topic, queue, timeline)?;
        let at_cuts = Vec::from_iter(at_cuts.iter().map(|it| it.offset()));
        let own = own?.map(|offsets| timeline.split(offsets, &at_cuts));
        Ok(own.zip(Option::<Vec<_>>::from_iter(around?)))
    }))?;
    let mut pieces = vec![Vec::new(); timeline.pieces.len() + spans.len()];
    for (queue, found) in queues.iter().zip(searched) {
        let Some((own, around)) = found else {
            return Ok(None);
        };
        for (stretches, offsets) in pieces.iter_mut().zip(own.into_iter().chain(around)) {
            stretches.extend((!offsets.is_empty()).then(|| Stretch::new(topic, queue, offsets)));
        }
    }
    Ok(Some(pieces))
}

/// `None` if the index cannot be read.
fn bytes(index: &Index<'_, '_>, stretches: &[Stretch], sampling: Sampling) -> Answer<Option<u64>> {
    let volumes = all(stretches
        .iter()
        .map(|stretch| index.volume(stretch, &Filter::All, sampling)))?;
    Ok(volumes.into_iter().try_fold(0, |sum: u64, volume| {
        Some(sum.saturating_add(volume?.bytes))
    }))
}
