//! Asks the store and the model the same random questions.

mod keys;

use super::model::{COUNTED, EVER, Pair, Series, add, join};
use super::sources::{Chosen, Expected, Seconds};
use super::*;
use crate::{Caveat, Coverage, Figure, Reader, Sort, Topics, Window};

const STEPS: [Step; 3] = [Step::Minute, Step::Hour, Step::Day];

pub(super) struct Check<'a> {
    dice: Dice,
    run: &'a Run,
    reader: &'a Reader,
    dropped: &'a [Vec<Range<i64>>; 3],
    broker: Option<&'static str>,
}

fn pair(figure: Figure) -> Pair {
    (figure.value.unwrap_or(0), figure.times.unwrap_or(0))
}

#[track_caller]
fn assert_figure(found: Figure, known: &Expected<'_>, range: &Range<i64>) {
    let expected = known.figure(range, pair(found));
    assert_eq!(
        (found.value, found.times, found.caveat),
        expected,
        "figure of {range:?}"
    );
}

#[track_caller]
fn assert_coverage(found: Coverage, known: &Expected<'_>, range: &Range<i64>) {
    let seconds = Seconds {
        observed: found.observed_seconds,
        estimated: found.estimated_seconds,
        unknown: found.unknown_seconds,
    };
    assert_eq!(
        (found.seconds, seconds),
        (range.end.abs_diff(range.start), known.seconds(range)),
        "coverage of {range:?}"
    );
}

impl<'a> Check<'a> {
    pub fn random(run: &'a mut Run, reader: &'a Reader, dropped: &'a [Vec<Range<i64>>; 3]) -> Self {
        let mut dice = Dice(run.dice.below(i64::MAX) as u64);
        let broker = Some(dice.pick(&BROKERS));
        let broker = broker.filter(|name| run.model.sources.contains_key(name) && dice.one_in(2));
        Self {
            dice,
            run,
            reader,
            dropped,
            broker,
        }
    }

    pub fn everything(&mut self) {
        self.baselines();
        self.daily();
        let stats = self.run.model.stats.keys().map(String::as_str);
        let stats: Vec<_> = stats
            .filter(|stat| !self.select(stat, Topics::All).is_empty())
            .collect();
        let listed = self.reader.stats(&self.scoped(Query::new())).unwrap();
        let listed = listed.iter().map(|stat| (&*stat.stat, stat.keys as usize));
        let count = |stat| self.by_key(stat, Topics::All, &EVER).len();
        let counted = stats.iter().map(|stat| (*stat, count(stat)));
        assert_eq!(Vec::from_iter(listed), Vec::from_iter(counted), "stats");
        for stat in stats {
            if [GAUGE, "WIDE"].contains(&stat) || self.dice.one_in(4) {
                let topics = match stat.starts_with("TOPIC") || stat.starts_with("GROUP") {
                    true => self
                        .dice
                        .pick(&[Topics::All, Topics::Counted, Topics::Business]),
                    false => Topics::All,
                };
                STEPS
                    .into_iter()
                    .for_each(|step| self.history(stat, topics, step));
                self.top(stat, topics);
                self.report(stat, topics);
                self.series(stat, topics);
                self.windows(stat);
            }
        }
    }

    fn scoped(&self, query: Query) -> Query {
        self.broker.into_iter().fold(query, Query::broker)
    }

    fn select(&self, stat: &str, topics: Topics) -> Vec<(&'a str, &'a Series)> {
        let all = self.run.model.stats.get(stat).into_iter().flatten();
        let chosen = all.filter(|((key, broker), _)| {
            self.broker.is_none_or(|only| only == *broker)
                && (topics == Topics::All || !key.starts_with(SYSTEM_TOPIC))
                && (topics != Topics::Business || !key.starts_with("%RETRY%"))
        });
        chosen
            .map(|((key, _), series)| (key.as_str(), series))
            .collect()
    }

    /// The keys with records in `range`, brokers added.
    fn by_key(&self, stat: &str, topics: Topics, range: &Range<i64>) -> BTreeMap<&'a str, Pair> {
        let mut keys = BTreeMap::new();
        for same_key in self.select(stat, topics).chunk_by(|a, b| a.0 == b.0) {
            keys.insert(same_key[0].0, self.together(stat, same_key, range));
        }
        keys.retain(|_, pair| *pair != (0, 0));
        keys
    }

    /// Several series as one. A gauge's peak is the largest sum at the finest step that is kept.
    fn together(&self, stat: &str, chosen: &[(&str, &Series)], range: &Range<i64>) -> Pair {
        let own = chosen.iter().map(|(_, series)| series.within(stat, range));
        let (sum, times) = own.fold((0, 0), add);
        if stat != GAUGE {
            return (sum, times);
        }
        let mut sums = BTreeMap::<i64, u64>::new();
        for (_, series) in chosen {
            let mut peaks = BTreeMap::<i64, u64>::new();
            for (minute, pair) in series.minutes.range(range.clone()) {
                let steps = if *range == EVER {
                    &STEPS[..]
                } else {
                    &STEPS[..2]
                };
                let lost = steps
                    .iter()
                    .rposition(|step| self.gone(*step, &(*minute..minute + 1)).is_some());
                match STEPS.get(lost.map_or(0, |lost| lost + 1)) {
                    Some(step) => {
                        let peak = peaks
                            .entry(self.run.zone.bucket(*step, *minute).start)
                            .or_default();
                        *peak = pair.0.max(*peak);
                    }
                    None => {
                        // Only each series' own lifetime peak outlasts its days.
                        let peak = sums.entry(0).or_default();
                        *peak = pair.0.max(*peak);
                    }
                }
            }
            peaks
                .into_iter()
                .for_each(|(start, peak)| *sums.entry(start).or_default() += peak);
        }
        (sums.into_values().max().unwrap_or(0), times)
    }

    fn known(&self, stats: &[&str]) -> Expected<'a> {
        self.known_of(stats, &[])
    }

    /// What is known of the sum of some keys.
    fn known_of(&self, stats: &[&str], keys: &[&str]) -> Expected<'a> {
        let brokers = self.run.model.sources.iter();
        let chosen = brokers.filter(|(name, _)| self.broker.is_none_or(|only| only == **name));
        Expected::new(
            chosen.map(|(_, sources)| sources),
            stats,
            keys,
            self.run.now,
        )
    }

    fn sum(&self, stat: &str, range: &Range<i64>) -> u64 {
        self.by_key(stat, Topics::All, range)
            .values()
            .map(|pair| pair.0)
            .sum()
    }

    /// A moment that is not in the future, usually a little before some record of `stat`.
    fn moment(&mut self, stat: &str, reach: i64) -> i64 {
        let all = self.select(stat, Topics::All);
        let mut moments = vec![self.run.now];
        if !all.is_empty() {
            moments.extend(self.dice.pick(&all).1.minutes.keys());
        }
        self.dice.pick(&moments).min(self.run.now) - self.dice.below(reach)
    }

    fn range(&mut self, stat: &str, reach: i64) -> Range<i64> {
        let start = self.moment(stat, reach);
        start..start + 1 + self.dice.below(2 * reach)
    }

    fn gone(&self, step: Step, range: &Range<i64>) -> Option<i64> {
        let overlaps = |gone: &&Range<i64>| gone.start.max(range.start) < gone.end.min(range.end);
        self.dropped[step as usize]
            .iter()
            .rfind(overlaps)
            .map(|gone| gone.end.min(range.end))
    }

    fn kept(&self, step: Step, range: &Range<i64>) -> Range<i64> {
        let range = self.run.zone.widen(step, range);
        self.gone(step, &range).unwrap_or(range.start)..range.end
    }

    fn buckets(&self, step: Step, range: &Range<i64>) -> Vec<Range<i64>> {
        let at = |unix| Some(self.run.zone.bucket(step, unix));
        let all = std::iter::successors(at(range.start), |bucket| at(bucket.end));
        all.take_while(|bucket| bucket.start < range.end && bucket.start <= self.run.now)
            .collect()
    }

    fn baselines(&mut self) {
        let at = self.moment(COUNTED[0], DAY);
        let today = self.run.zone.bucket(Step::Day, at);
        let yesterday = self.run.zone.bucket(Step::Day, today.start - 1);
        let found = self
            .reader
            .baselines(&self.scoped(Query::new().date(time(at))));
        let has_expired = self
            .gone(Step::Day, &(yesterday.start..self.run.now + 1))
            .is_some();
        assert_eq!(found.is_err(), has_expired, "{found:?}");
        for (found, stat) in found
            .iter()
            .flat_map(|found| [found.put, found.get])
            .zip(COUNTED)
        {
            let until =
                [yesterday.start, today.start, today.end].map(|end| self.sum(stat, &(0..end)));
            assert_eq!(
                [found.yesterday_morning, found.today_morning, found.now],
                until
            );
            assert_eq!(
                [found.yesterday, found.today],
                [until[1] - until[0], until[2] - until[1]]
            );
        }
        if let Ok(found) = found {
            let caveat = |stat, day| self.known(&[stat]).figure(day, (self.sum(stat, day), 0)).2;
            let (found, [put, get]) = (found.caveats, COUNTED);
            assert_eq!(
                [
                    found.put_yesterday,
                    found.put_today,
                    found.get_yesterday,
                    found.get_today
                ],
                [
                    caveat(put, &yesterday),
                    caveat(put, &today),
                    caveat(get, &yesterday),
                    caveat(get, &today)
                ]
            );
        }
    }

    fn daily(&mut self) {
        let asked = self.range(COUNTED[0], 10 * DAY);
        let found = self
            .reader
            .daily(&self.scoped(between(asked.start, asked.end)))
            .unwrap();
        let days = self.buckets(Step::Day, &self.kept(Step::Day, &asked));
        assert_eq!(found.days.len(), days.len());
        for (found, day) in found.days.iter().zip(days) {
            assert_eq!(found.date.to_string(), self.run.zone.date(day.start));
            assert_eq!(found.start.unix_seconds(), day.start);
            let figures = [(found.put, found.put_caveat), (found.get, found.get_caveat)];
            for (found, stat) in figures.into_iter().zip(COUNTED) {
                let (value, _, caveat) =
                    self.known(&[stat]).figure(&day, (self.sum(stat, &day), 0));
                assert_eq!(found, (value, caveat), "{stat} of {day:?}");
            }
            assert_coverage(found.coverage, &self.known(&COUNTED), &day);
        }
    }

    fn history(&mut self, stat: &str, topics: Topics, step: Step) {
        let asked = self.range(stat, [HOUR, DAY, 20 * DAY][step as usize]);
        let mut query = self.scoped(between(asked.start, asked.end).step(step).topics(topics));
        let mut chosen = self.select(stat, topics);
        let mut is_filtered = topics != Topics::All;
        if !chosen.is_empty() && self.dice.one_in(2) {
            is_filtered = true;
            let (only, _) = self.dice.pick(&chosen);
            chosen.retain(|(key, _)| *key == only);
            query = query.key(only);
        }
        let found = self.reader.history(stat, &query).unwrap();
        let range = self.kept(step, &asked);
        assert_eq!(
            found.from.unix_seconds()..found.to.unix_seconds(),
            range,
            "{query:?}"
        );
        let keys = Vec::from_iter(chosen.iter().map(|(key, _)| *key).filter(|_| is_filtered));
        let known = self.known_of(&[stat], &keys);
        chosen.retain(|(_, series)| series.within(stat, &range) != (0, 0));
        let (buckets, mut total) = (self.buckets(step, &range), (0, 0));
        assert_eq!(found.points.len(), buckets.len(), "{query:?}");
        for (point, bucket) in found.points.iter().zip(buckets) {
            let expected = self.together(stat, &chosen, &bucket);
            let found = (point.start.unix_seconds(), pair(point.figure));
            assert_eq!(found, (bucket.start, expected), "{stat} {query:?}");
            assert_coverage(point.coverage, &known, &bucket);
            assert_figure(point.figure, &known, &bucket);
            total = join(stat, total, expected);
        }
        assert_eq!(pair(found.total), total);
        assert_coverage(found.coverage, &known, &range);
        assert_figure(found.total, &known, &range);
    }
}
