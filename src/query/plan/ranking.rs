//! Picks the leading keys of a stat.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::grid::Pieces;
use super::pages::{PAGE_SERIES, pages};
use super::runs::{RUN_BYTES, Run};
use super::scope::{Part, Scope, Target};
use crate::error::Result;
use crate::model::{Kind, Point};
use crate::query::Sort;
use crate::storage::Selection;

/// Looking one key up costs about as much as scanning this many.
const KEYS_PER_LOOKUP: usize = 16;

/// What a key got in the range asked about, and in the one that it is compared with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Standing {
    pub point: Point,
    pub before: Point,
}

#[derive(Clone, Copy)]
pub(crate) struct Ranking {
    pub sort: Sort,
    pub limit: usize,
}

impl Ranking {
    /// The leaders in order, brokers added, and ties by key.
    pub fn leaders(
        self,
        scope: &Scope<'_>,
        target: &Target<'_>,
        ranges: [&Range<i64>; 2],
    ) -> Result<Vec<(String, Standing)>> {
        let [pieces, earlier] = ranges.map(|range| Pieces::new(scope.calendar(), range));
        let ranges = [&pieces, &earlier];
        let mut paged = Vec::new();
        for part in &target.parts {
            let Selection { family, kind, .. } = part.selection;
            let own = pages(scope.snapshot, family, kind, 0, PAGE_SERIES)?;
            paged.extend(own.map(|page| (part, page)));
        }
        let series: usize = paged.iter().map(|(_, page)| page.count()).sum();
        let mut leaders = Vec::new();
        if target.parts.len() == 1 {
            for (part, page) in paged {
                self.add_contenders(scope, part, page, ranges, &mut leaders)?;
                self.keep_leaders(&mut leaders);
            }
            return Ok(leaders);
        }
        // A key has another number on each broker. A map brings it together soonest, if all fit
        // and their figures simply add up.
        leaders = match series <= PAGE_SERIES as usize && target.kind == Kind::Counter {
            true => added_by_key(scope, &paged, ranges)?,
            false => self.contenders_in_key_order(scope, target, ranges)?,
        };
        self.keep_leaders(&mut leaders);
        Ok(leaders)
    }

    fn contenders_in_key_order(
        self,
        scope: &Scope<'_>,
        target: &Target<'_>,
        ranges: [&Pieces; 2],
    ) -> Result<Vec<(String, Standing)>> {
        let parts = Vec::from_iter(&target.parts);
        let (mut leaders, mut after, mut to_beat) = (Vec::new(), None, None);
        loop {
            let mut room = RUN_BYTES;
            let mut run = Run::read(scope, &parts, ranges, after.as_deref(), &mut room)?;
            while let Some((key, [point, before])) = run.next_row() {
                let standing = Standing { point, before };
                // Keys come in order, so a later one loses a tie.
                if to_beat.is_none_or(|to_beat| self.rank(&standing) < to_beat) {
                    leaders.push((key.to_owned(), standing));
                }
                if leaders.len() > 2 * self.limit {
                    self.keep_leaders(&mut leaders);
                    to_beat = self.last_place(&leaders);
                }
            }
            after = run.last;
            if after.is_none() {
                return Ok(leaders);
            }
        }
    }

    /// Adds those keys of a page that may lead, where no other part adds to their figures.
    fn add_contenders(
        self,
        scope: &Scope<'_>,
        part: &Part<'_>,
        mut page: Selection,
        ranges: [&Pieces; 2],
        leaders: &mut Vec<(String, Standing)>,
    ) -> Result<()> {
        // Where no key can be filtered out, the figures alone decide.
        if !part.is_filtered() && self.sort == Sort::Sum {
            page.among = self.who_can_lead(scope, &page, ranges[0])?;
        }
        let mut contenders = busy(scope, &page, ranges)?;
        if let Some(to_beat) = self.last_place(leaders) {
            contenders.retain(|(_, standing)| self.rank(standing) <= to_beat);
        }
        if !part.is_filtered() {
            self.keep_leaders_and_ties(&mut contenders);
        }
        name(scope, part, &contenders, page.count(), |key, standing| {
            leaders.push((key.to_owned(), *standing));
        })
    }

    /// The rank of the last of `leaders`, which are in order, once every place is taken.
    fn last_place(self, leaders: &[(String, Standing)]) -> Option<Reverse<i128>> {
        let (_, standing) = leaders.get(self.limit.saturating_sub(1))?;
        Some(self.rank(standing))
    }

    /// Puts them in order.
    fn keep_leaders(self, all: &mut Vec<(String, Standing)>) {
        self.keep_leaders_and_ties(all);
        all.sort_unstable_by(|a, b| (self.rank(&a.1), &a.0).cmp(&(self.rank(&b.1), &b.0)));
        all.truncate(self.limit);
    }

    /// Hours bound a key's figure from both sides, and are far cheaper to read than minutes. Those
    /// are needed only of the keys whose upper bound reaches the leaders' lower ones.
    fn who_can_lead(
        self,
        scope: &Scope<'_>,
        selection: &Selection,
        pieces: &Pieces,
    ) -> Result<Option<Arc<[bool]>>> {
        let count = selection.count();
        if count <= self.limit {
            return Ok(None);
        }
        let mut bounds = vec![[Point::default(); 2]; count];
        let has_bounds =
            pieces.scan_whole_hours(scope.snapshot, selection, |n, point, is_inside| {
                if let Some([least, most]) = bounds.get_mut(selection.index_of(n)) {
                    least.merge(
                        if is_inside { point } else { Point::default() },
                        selection.kind,
                    );
                    most.merge(point, selection.kind);
                }
            })?;
        Ok(has_bounds.then(|| {
            let mut sums: Vec<_> = bounds.iter().map(|[least, _]| Reverse(least.sum)).collect();
            let Reverse(to_beat) = *sums.select_nth_unstable(self.limit.saturating_sub(1)).1;
            bounds.iter().map(|[_, most]| most.sum >= to_beat).collect()
        }))
    }

    fn rank(self, standing: &Standing) -> Reverse<i128> {
        let (now, before) = (
            i128::from(standing.point.sum),
            i128::from(standing.before.sum),
        );
        Reverse(match self.sort {
            Sort::Sum => now,
            Sort::Rise => now - before,
            Sort::Fall => before - now,
        })
    }

    /// Keeps their order.
    fn keep_leaders_and_ties<T>(self, all: &mut Vec<(T, Standing)>) {
        all.retain(|(_, standing)| self.sort != Sort::Sum || !standing.point.is_idle());
        if all.len() > self.limit {
            let mut ranks: Vec<_> = all
                .iter()
                .map(|(_, standing)| self.rank(standing))
                .collect();
            let last = *ranks.select_nth_unstable(self.limit.saturating_sub(1)).1;
            all.retain(|(_, standing)| self.rank(standing) <= last);
        }
    }
}

/// The series of a page that got anything in either range.
fn busy(
    scope: &Scope<'_>,
    page: &Selection,
    [pieces, earlier]: [&Pieces; 2],
) -> Result<Vec<(u32, Standing)>> {
    let pairs = scope
        .by_number(page, pieces)?
        .into_iter()
        .zip(scope.by_number(page, earlier)?);
    let busy = (page.numbers.clone())
        .zip(pairs)
        .filter(|(_, (point, before))| !(point.is_idle() && before.is_idle()));
    Ok(busy
        .map(|(n, (point, before))| (n, Standing { point, before }))
        .collect())
}

fn added_by_key(
    scope: &Scope<'_>,
    paged: &[(&Part<'_>, Selection)],
    ranges: [&Pieces; 2],
) -> Result<Vec<(String, Standing)>> {
    let mut current_totals = HashMap::<String, Standing>::default();
    for (part, page) in paged {
        let contenders = busy(scope, page, ranges)?;
        name(scope, part, &contenders, page.count(), |key, found| {
            let standing = current_totals.entry(key.to_owned()).or_default();
            standing.point.add(found.point);
            standing.before.add(found.before);
        })?;
    }
    Ok(current_totals.into_iter().collect())
}

/// Visits the keys of `contenders`, which are some of a part's `series`, in number order.
fn name(
    scope: &Scope<'_>,
    part: &Part<'_>,
    contenders: &[(u32, Standing)],
    series: usize,
    mut visit: impl FnMut(&str, &Standing),
) -> Result<()> {
    let per_scan = if contenders.len() * KEYS_PER_LOOKUP < series {
        1
    } else {
        contenders.len().max(1)
    };
    for run in contenders.chunks(per_scan) {
        let selection = Selection {
            numbers: run[0].0..=run[run.len() - 1].0,
            ..part.selection.clone()
        };
        let mut rest = run.iter().peekable();
        scope.snapshot.keys(&selection, |n, key| {
            while let Some((number, standing)) = rest.next_if(|(number, _)| *number <= n) {
                if *number == n && part.includes(key) {
                    visit(key, standing);
                }
            }
        })?;
    }
    Ok(())
}
