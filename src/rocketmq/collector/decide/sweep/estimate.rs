//! Turns the messages that groups' offsets have passed into an estimate of their deliveries.

use crate::rocketmq::collector::decide::index::{Index, Sampling, Stretch, Volume, scale};
use crate::rocketmq::collector::decide::readings::Pending;
use crate::rocketmq::collector::decide::{TaskLimits, total};
use crate::rocketmq::collector::replies::Filter;

/// Why a group's offsets may have moved without deliveries, least doubtful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    None,
    /// It had a backlog, which a reset could have skipped.
    MaybeReset,
    /// It is new to a queue, and may have started at either end.
    UnknownStart,
}

/// What one group's offsets say that it has read.
pub struct Claim<'a> {
    pub stretches: Vec<Stretch>,
    pub filter: &'a Filter,
    /// How many of so many messages the group has lately been delivered.
    pub recent_share: (u64, u64),
    pub doubt: Doubt,
}

/// The messages of each claim that pass its filter. Before 4.7.1 the index cannot be read. Messages
/// then have the node's average size, and tags are taken to pass as many as they lately have.
pub fn measure(
    index: &Index<'_, '_>,
    limits: TaskLimits,
    claims: &[Claim<'_>],
) -> Result<Vec<Volume>, Pending> {
    let sampling = Sampling::new(
        claims.iter().map(|claim| claim.stretches.len()).sum(),
        limits.index_requests,
    );
    let of_claim = |claim: &Claim<'_>| {
        let mut sum = Volume::default();
        for stretch in &claim.stretches {
            let (length, (delivered, of)) = (
                stretch.offsets.end - stretch.offsets.start,
                claim.recent_share,
            );
            let read = index.volume(stretch, claim.filter, sampling);
            let messages = match claim.filter {
                Filter::Tags(_) if of > 0 || index.release.has_whole_windows() => {
                    scale(length, delivered.min(of), of)
                }
                _ => length,
            };
            let bytes = messages.saturating_mul(index.average_bytes);
            sum.add(read.ok().flatten().unwrap_or(Volume { messages, bytes }));
        }
        sum
    };
    let volumes = claims.iter().map(of_claim).collect();
    index.ask.wait().map(|()| volumes)
}

/// Scales estimates down to the `gets` that the nodes' counters allow, the most doubtful first.
/// After a restart the counters lack some gets, so they limit only groups whose start is unknown.
pub fn limit(estimates: &mut [(Doubt, Volume)], mut gets: u64, is_counter_whole: bool) {
    for doubt in [Doubt::None, Doubt::MaybeReset, Doubt::UnknownStart] {
        let claimed = total(
            estimates
                .iter()
                .filter(|it| it.0 == doubt)
                .map(|it| it.1.messages),
        );
        if claimed > gets && (is_counter_whole || doubt == Doubt::UnknownStart) {
            for (_, volume) in estimates.iter_mut().filter(|it| it.0 == doubt) {
                *volume = volume.resized(scale(volume.messages, gets, claimed));
            }
        }
        gets = gets.saturating_sub(claimed);
    }
}
