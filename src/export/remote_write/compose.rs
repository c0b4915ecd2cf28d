//! Reads one request's worth of series from a snapshot.

use std::ops::Range;

use super::cursor::Position;
use super::wire::WriteRequest;
use crate::error::Quoted;
use crate::error::{Error, ErrorKind, Result};
use crate::export::names::{Figure, LABELS, Naming};
use crate::model::{BrokerName, Kind};
use crate::query::pages::pages;
use crate::query::running::{SeriesSamples, loaded_minutes, series_samples};
use crate::storage::{FamilyId, Snapshot};

const PAGE_SERIES: u32 = 256;
/// A request ends with the page that takes it past either of these.
const REQUEST_SAMPLES: usize = 5_000;
const REQUEST_BYTES: usize = 512 << 10;
/// With a page of the longest names, this keeps a request within the size of a record.
const LABEL_BYTES: usize = 512;

/// Labels for every series, which tell one store from another.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExtraLabels(Vec<(String, String)>);

impl ExtraLabels {
    /// Reads pairs written as `NAME=VALUE`.
    pub fn parse(pairs: &[String]) -> Result<Self> {
        if pairs.iter().map(|pair| pair.len() + 8).sum::<usize>() > LABEL_BYTES {
            return Err(Error::invalid(
                "the labels are too long; use fewer or shorter ones",
            ));
        }
        let mut labels = Vec::<(String, String)>::new();
        for pair in pairs {
            let is_name = |name: &str| {
                name.starts_with(|first: char| first.is_ascii_alphabetic())
                    && name
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            let parts = pair
                .split_once('=')
                .filter(|(name, value)| is_name(name) && !value.is_empty());
            let Some((name, value)) = parts else {
                return Err(Error::invalid(format!(
                    "{} is not a label; write NAME=VALUE, such as site=paris",
                    Quoted(pair)
                )));
            };
            if LABELS.contains(&name) || labels.iter().any(|(held, _)| held == name) {
                return Err(Error::invalid(format!(
                    "the label {} is taken; choose another name",
                    Quoted(name)
                )));
            }
            labels.push((name.to_owned(), value.to_owned()));
        }
        Ok(Self(labels))
    }
}

#[derive(Debug, Default)]
pub(super) struct Composed {
    pub request: WriteRequest,
    /// The first series that it does not cover.
    pub next: Option<Position>,
    /// Why some series were left out. Damage to one must not hold up the others for ever.
    pub damage: Option<Error>,
}

/// The samples for `minutes` of the series from `first` on, until the request is full.
pub(super) fn compose(
    snapshot: &Snapshot,
    minutes: &Range<i64>,
    first: Position,
    extra: &ExtraLabels,
) -> Result<Composed> {
    let mut composed = Composed::default();
    // The catalog lists both in the order of their ids.
    for broker in &snapshot.catalog.brokers {
        for stat in &snapshot.catalog.stats {
            let family = FamilyId {
                broker: broker.id,
                stat: stat.id,
            };
            let (at_broker, at_stat, at_number) = first.max((broker.id, stat.id, 0));
            if (at_broker, at_stat) != (broker.id, stat.id) {
                continue;
            }
            let Some(pages) = composed.unless_damaged(pages(
                snapshot,
                family,
                stat.kind,
                at_number,
                PAGE_SERIES,
            ))?
            else {
                continue;
            };
            let mut pages = pages.peekable();
            if pages.peek().is_none() {
                continue;
            }
            let loaded = match stat.kind {
                Kind::Counter => loaded_minutes(snapshot, broker.id, &stat.name, minutes.start),
                Kind::Gauge => Ok(Default::default()),
            };
            let Some(loaded) = composed.unless_damaged(loaded)? else {
                continue;
            };
            let naming = Naming::new(&stat.name, stat.kind);
            for page in pages {
                if composed.is_full() {
                    composed.next = Some((broker.id, stat.id, *page.numbers.start()));
                    return Ok(composed);
                }
                let found =
                    composed.unless_damaged(series_samples(snapshot, &page, minutes, &loaded))?;
                for track in found.iter().flatten() {
                    composed.add(&naming, broker.name(), track, extra);
                }
            }
        }
    }
    Ok(composed)
}

impl Composed {
    fn is_full(&self) -> bool {
        self.request.samples >= REQUEST_SAMPLES || self.request.bytes.len() >= REQUEST_BYTES
    }

    fn unless_damaged<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                self.damage = Some(error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn add(
        &mut self,
        naming: &Naming<'_>,
        broker: &BrokerName,
        track: &SeriesSamples,
        extra: &ExtraLabels,
    ) {
        for metric in &naming.metrics {
            if metric.figure == Figure::Calls && !track.has_calls {
                continue;
            }
            let mut labels = naming.labels(broker, &track.key);
            labels.push(("__name__", &metric.name));
            labels.extend(
                extra
                    .0
                    .iter()
                    .map(|(name, value)| (name.as_str(), value.as_str())),
            );
            let samples = track
                .points
                .iter()
                .map(|(end, point)| (*end, point.map(|point| metric.value(point))));
            self.request.add(labels, samples);
        }
    }
}
