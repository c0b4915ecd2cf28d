//! All that is known of a few groups, beyond what it takes to rank them.

use foldhash::HashMap;

use super::gauges::{BrokerKeys, LagTime, Rate};
use super::shares::{BrokerShare, FreshLag, each_share, lag_cursor};
use super::{Standing, lag_caveat};
use crate::error::Result;
use crate::model::inventory::Listed;
use crate::model::lag::BehindQueue;
use crate::model::stats::key_parts;
use crate::model::stats::{EXPIRY, GET, LAG, PUT};
use crate::model::{GroupStatus, LagNote};
use crate::query::plan::found::KeySearch;
use crate::query::plan::grid;
use crate::query::plan::scope::Scope;
use crate::storage::collected::CursorKind;
use crate::storage::{BrokerEntry, Level};
use crate::time::{DAY, HOUR};

/// One group on one topic, with the brokers of a cluster together.
#[derive(Debug, Default)]
pub(crate) struct LagDetails<'a> {
    /// The brokers that give a fresh reading.
    pub brokers: Vec<(&'a BrokerEntry, FreshLag)>,
    pub lost: Option<u64>,
    pub put_rate: Option<Rate>,
    pub get_rate: Option<Rate>,
    pub catch_up_seconds: Option<u64>,
    pub expires_in_seconds: Option<u64>,
    pub clients: Option<u64>,
    pub worst_queue: Option<RankedQueue<'a>>,
    pub note: Option<LagNote>,
}

/// The fields are in the order of their weight, so the worse of two queues is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RankedQueue<'a> {
    is_stuck: bool,
    pub lag: u64,
    pub broker: &'a str,
    pub id: u32,
}

/// The details of each of `standings`, in their order.
pub(crate) fn details<'a>(
    scope: &Scope<'a>,
    time: LagTime,
    standings: &[Standing<'_>],
) -> Result<Vec<LagDetails<'a>>> {
    let mut all = Vec::from_iter(standings.iter().map(|_| LagDetails::default()));
    for broker in &scope.brokers {
        let is_ours =
            |(standing, _): &(&Standing<'_>, _)| standing.cluster == broker.name().cluster();
        let (standings, rows): (Vec<_>, Vec<_>) =
            standings.iter().zip(&mut all).filter(is_ours).unzip();
        if !rows.is_empty() {
            add_broker(scope, broker, time, &standings, rows)?;
        }
    }
    Ok(all)
}

fn add_broker<'a>(
    scope: &Scope<'a>,
    broker: &'a BrokerEntry,
    time: LagTime,
    standings: &[&Standing<'_>],
    rows: Vec<&mut LagDetails<'a>>,
) -> Result<()> {
    let keys = BrokerKeys::new(
        scope,
        broker,
        time,
        standings.iter().map(|it| &*it.key).collect(),
    );
    let mut shares = HashMap::default();
    each_share(
        scope,
        broker,
        time,
        KeySearch::Among(&keys.keys),
        |_| true,
        |key, share| {
            if let BrokerShare::Fresh(fresh) = share {
                shares.insert(key.to_owned(), fresh);
            }
        },
    )?;
    let put_rates = keys.topics().rates(PUT.nums)?;
    let (get_rates, clients) = (keys.rates(GET.nums)?, keys.values(LAG.clients)?);
    let (lost, catch_up) = (keys.values(LAG.lost)?, keys.values(LAG.catch_up)?);
    let retention = retention_seconds(scope, broker, time)?;

    for (index, row) in rows.into_iter().enumerate() {
        let key = keys.keys[index];
        let add_rates = |a: Rate, b: Rate| Rate {
            per_second: a.per_second + b.per_second,
            caveat: a.caveat.or(b.caveat),
        };
        merge(&mut row.put_rate, put_rates[index], add_rates);
        merge(&mut row.get_rate, get_rates[index], add_rates);
        row.clients = row.clients.max(clients[index]);
        let cursor = keys
            .broker
            .is_collected()
            .then(|| lag_cursor(scope, broker, key))
            .transpose()?
            .flatten();
        row.note = row.note.max(cursor.as_ref().and_then(|cursor| cursor.note));
        let Some(fresh) = shares.get(key) else {
            // A group that commits no offsets has no cursor, but is in the broker's list.
            let group = standings[index].topic_and_group().1;
            let listed = (scope.snapshot).collected::<Listed>(
                broker.name(),
                CursorKind::ListedGroup,
                group,
            )?;
            if let Some(listed) = listed.filter(|it| it.is_broadcasting) {
                // The list keeps its last count while the broker is out of sight.
                let is_fresh =
                    time == LagTime::Now && lag_caveat(scope, [broker], time, false)?.is_none();
                let clients = listed.clients.filter(|_| is_fresh);
                row.clients = row.clients.max(clients.map(u64::from));
                row.note = Some(LagNote::Broadcasting);
            }
            continue;
        };
        row.brokers.push((broker, *fresh));
        // The collector leaves this gauge out while it is 0.
        merge(
            &mut row.lost,
            lost[index].or(cursor.as_ref().map(|_| 0)),
            u64::saturating_add,
        );
        if standings[index].status() == GroupStatus::CatchingUp {
            row.catch_up_seconds = row
                .catch_up_seconds
                .max(catch_up[index].or(fresh.catch_up_seconds));
        }
        if fresh.lag == 0 {
            continue;
        }
        let left = retention
            .zip(fresh.lag_seconds)
            .map(|(kept, age)| kept.saturating_sub(age));
        merge(&mut row.expires_in_seconds, left, u64::min);
        let ranked = |is_stuck, lag, id| RankedQueue {
            is_stuck,
            lag,
            broker: broker.name().name(),
            id,
        };
        let worst = match cursor.filter(|_| time == LagTime::Now) {
            Some(cursor) => cursor
                .worst_queue()
                .map(|it: &BehindQueue| ranked(it.is_stuck(), it.lag, it.id)),
            None => gauged_queue(&keys, standings[index])?
                .map(|(lag, id)| ranked(fresh.status == GroupStatus::Stalled, lag, id)),
        };
        row.worst_queue = row.worst_queue.max(worst);
    }
    Ok(())
}

/// Combines two values, either of which may be missing.
fn merge<T: Copy>(held: &mut Option<T>, new: Option<T>, combine: impl FnMut(T, T) -> T) {
    *held = held.iter().copied().chain(new).reduce(combine);
}

/// The lag and the id of the worst among the queues with the latest readings.
fn gauged_queue(keys: &BrokerKeys<'_, '_>, standing: &Standing<'_>) -> Result<Option<(u64, u32)>> {
    let (topic, group) = standing.topic_and_group();
    let id_in = |key: &str| {
        let mut parts = key_parts(key).skip(1);
        let (id, of) = parts.next().zip(parts.next())?;
        id.parse::<u32>().ok().filter(|_| of == group)
    };
    let found = (keys.scope).find(keys.broker, LAG.queue, KeySearch::Topic(topic), |key| {
        id_in(key).is_some()
    })?;
    let read = found
        .keys()
        .zip(keys.fresh(&found)?)
        .filter_map(|(key, fresh)| {
            let (at, lag) = fresh?;
            Some((
                if keys.time == LagTime::Now { 0 } else { at },
                lag,
                id_in(key)?,
            ))
        });
    Ok(read
        .max()
        .map(|(_, lag, id)| (lag, id))
        .filter(|(lag, _)| *lag > 0))
}

/// For how long a broker keeps a message, or `None` if it has not let any expire yet.
///
/// A broker deletes in bulk, usually once a day, so the age of its oldest message rises and drops.
/// The lowest of the last day is taken, since a warning must not come late.
pub(crate) fn retention_seconds(
    scope: &Scope<'_>,
    broker: &BrokerEntry,
    time: LagTime,
) -> Result<Option<u64>> {
    let keys = BrokerKeys::new(scope, broker, time, vec![EXPIRY.earliest, EXPIRY.expired]);
    let (at, calendar) = (keys.second(), scope.calendar());
    let [Some(earliest_ms), Some(1..)] = keys.values(EXPIRY.stat)?[..] else {
        return Ok(None);
    };
    let age_at =
        |unix: i64, earliest_ms: u64| unix.unsigned_abs().saturating_sub(earliest_ms / 1_000);
    let mut shortest = age_at(at, earliest_ms);
    for hour in
        grid::buckets(calendar, Level::Hour, at - DAY - HOUR..at).filter(|it| it.seconds.end <= at)
    {
        if let [Some(earliest), Some(expired)] =
            keys.read(EXPIRY.stat, |found| found.points(&hour.seconds))?[..]
            && earliest.times > 0
            && expired.sum > 0
        {
            shortest = shortest.min(age_at(hour.seconds.end, earliest.sum));
        }
    }
    Ok(Some(shortest))
}
