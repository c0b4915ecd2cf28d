//! What an import adds to a broker besides its counts: coverage, omissions and an entry in the timeline.

use std::ops::Range;

use crate::editing::lines::BrokerLine;
use crate::editing::merge::Merge;
use crate::model::stats::{self, KeyShape};
use crate::model::{
    Batch, BrokerName, Happening, HappeningKind, Omission, Omitted, Ranges, Restored, SeriesChoice,
};
use crate::render::text;
use crate::storage::Level;

pub(super) struct BrokerPass<'a> {
    /// As the export has it.
    pub line: BrokerLine,
    pub merge: Merge<'a>,
    pub omissions: Vec<Omission>,
}

impl BrokerPass<'_> {
    /// The key in the store. A total's key is its cluster, which may have been renamed.
    pub fn key(&self, stat: &str, key: String) -> String {
        match key == self.line.cluster && stats::shape_of(stat) == KeyShape::Cluster {
            true => self.merge.profile.broker.cluster().to_owned(),
            false => key,
        }
    }

    /// Adds to `last`, which has the export's coverage, what says which figures are known now.
    pub fn add_coverage(&mut self, expired_days: &Ranges<i64>, last: &mut Batch) {
        let Merge {
            catalog,
            before,
            choice,
            profile,
            added,
            ..
        } = &mut self.merge;
        // Days that had expired in the export would read as zero in a store that keeps them.
        let lost = expired_days.without(&catalog.seconds_of(catalog.dropped(Level::Day)));
        last.spans
            .values_mut()
            .for_each(|spans| *spans = spans.without(&lost));
        let covered = Ranges::from_iter(last.spans.values().flat_map(Ranges::iter));
        let had = before.covered(|_| true);
        let new = covered.without(&had);
        new.extent()
            .into_iter()
            .for_each(|seconds| added.extend(seconds));
        last.restored.push((
            profile.broker.clone(),
            Restored::Series((*choice).clone(), covered.clone()),
        ));

        let stored = catalog.broker(&profile.broker).map(|entry| &entry.facts);
        let facts = last.facts.entry(profile.broker.clone()).or_default();
        facts.sent_since = std::mem::take(&mut self.line.sent_since);
        if stored.is_none_or(|it| it.poll_seconds.is_none()) {
            (facts.poll_seconds, facts.failing_at) = (self.line.poll_seconds, self.line.failing_at);
        }
        if !choice.is_all() {
            let others = Omission::new(Omitted::Counts, SeriesChoice::default(), new);
            facts.omissions.add(Omission {
                except: vec![(*choice).clone()],
                ..others
            });
        }
        // What the export lacks stays unknown, except where the store knew everything.
        let known = had.without(&before.omissions.seconds(|it| it.lacks == Omitted::Counts));
        let uncovered = before.omissions.seconds(|it| it.lacks == Omitted::Coverage);
        for omission in self.omissions.drain(..) {
            let seconds = match omission.lacks {
                Omitted::Coverage => omission.seconds.without(&known.without(&uncovered)),
                _ => omission.seconds.without(&known),
            };
            facts.omissions.add(Omission {
                seconds,
                ..omission
            });
        }
    }

    /// The import's entry in the timeline, if it has added anything.
    pub fn happening(&self, now_ms: i64) -> Option<(BrokerName, Happening)> {
        let Merge {
            catalog,
            profile,
            added,
            ..
        } = &self.merge;
        let Range { start, end } = added
            .seconds
            .clone()
            .filter(|_| !profile.broker.is_stand_in())?;
        let [from, to] = [start, end].map(|unix| text::minute(catalog.calendar.timestamp(unix)));
        let puts = i64::try_from(added.messages[0]).unwrap_or(i64::MAX);
        let happening = Happening::new(
            now_ms,
            HappeningKind::Import,
            Some(puts),
            format!("{from} to {to}"),
        );
        Some((profile.broker.clone(), happening))
    }
}
