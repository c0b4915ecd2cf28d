//! Asks the store and the model the same random questions.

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

    /// Each end widens to the finest step that is still kept there.
    fn answerable(&self, asked: &Range<i64>) -> Range<i64> {
        let around = |unix: i64| {
            let lost = STEPS[..2]
                .iter()
                .rposition(|step| self.gone(*step, &(unix..unix + 1)).is_some());
            self.run
                .zone
                .bucket(STEPS[lost.map_or(0, |lost| lost + 1)], unix)
        };
        around(asked.start).start..around(asked.end - 1).end
    }

    fn top(&mut self, stat: &str, topics: Topics) {
        let reach = self.dice.pick(&[HOUR, DAY, 5 * DAY]);
        let (asked, zone) = (self.range(stat, reach), self.run.zone);
        let (limit, days) = (self.dice.pick(&[3, 10_000]), self.dice.pick(&[1, 7]));
        let mut query = self.scoped(between(asked.start, asked.end).topics(topics).limit(limit));
        let range = self.answerable(&asked);
        let mut range = self.gone(Step::Day, &range).unwrap_or(range.start)..range.end;
        let cut = range.end.min(zone.bucket(Step::Minute, self.run.now).end);
        let shifted = |range: &Range<i64>| {
            Some(zone.days_before(range.start, days)?..zone.days_before(range.end, days)?)
        };
        let mut earlier =
            shifted(&(range.start..cut)).filter(|it| !it.is_empty() && !self.dice.one_in(3));
        let mut sort = Sort::Sum;
        if let Some(earlier) = &mut earlier {
            sort = self.dice.pick(&[Sort::Sum, Sort::Rise, Sort::Fall]);
            query = query.compare(days as u32).sort(sort);
            if self.gone(Step::Day, earlier).is_some() {
                return assert!(self.reader.top(stat, &query).is_err(), "{query:?}");
            }
            if self.answerable(earlier) != *earlier {
                let is_exact = |range: &Range<i64>| {
                    self.answerable(range) == *range && self.gone(Step::Day, range).is_none()
                };
                let whole = |step| {
                    let wide = zone.widen(step, &(range.start..cut));
                    wide.start..wide.end.min(zone.bucket(step, self.run.now).start)
                };
                let mut both = Vec::new();
                for whole in [Step::Hour, Step::Day]
                    .map(whole)
                    .into_iter()
                    .filter(|it| !it.is_empty())
                {
                    // The model's calendar does not say what a wall time means around the change of offset.
                    let Some(before) = shifted(&whole) else {
                        return;
                    };
                    both.extend(
                        (!before.is_empty() && is_exact(&whole) && is_exact(&before))
                            .then_some((whole, before)),
                    );
                }
                (range, *earlier) = both.into_iter().next().unwrap_or((range, 0..0));
            }
        }

        let known = self.known(&[stat]);
        let mut keys = self.by_key(stat, topics, &range);
        let before = earlier
            .as_ref()
            .map(|earlier| self.by_key(stat, topics, earlier));
        for (key, _) in before.iter().flatten().filter(|_| sort != Sort::Sum) {
            keys.entry(key).or_default();
        }
        let is_basis = earlier.as_ref().is_some_and(|earlier| {
            let has_records = !self.by_key(stat, Topics::All, earlier).is_empty();
            let caveat = known.figure(earlier, (0, u64::from(has_records))).2;
            !earlier.is_empty() && !matches!(caveat, Some(Caveat::Unknown | Caveat::Pending))
        });
        let before = |key| {
            let held = before
                .as_ref()
                .filter(|_| is_basis)?
                .get(key)
                .map(|pair| pair.0);
            held.or((stat != GAUGE).then_some(0))
        };
        let mut expected: Vec<_> = keys
            .into_iter()
            .map(|(key, now)| (key, now, before(key)))
            .collect();
        expected.sort_by_key(|(_, (now, _), before)| match sort {
            Sort::Sum => -(*now as i64),
            Sort::Rise => before.unwrap_or(0) as i64 - *now as i64,
            _ => *now as i64 - before.unwrap_or(0) as i64,
        });
        expected.truncate(limit);
        let found = self.reader.top(stat, &query).unwrap();
        assert_eq!(
            found.from.unix_seconds()..found.to.unix_seconds(),
            range,
            "{query:?}"
        );
        let keys = found
            .keys
            .iter()
            .map(|key| (&*key.key, pair(key.figure), key.before));
        // What a key had before is not given if some of that was forgotten.
        for (key, _, before) in &mut expected {
            let takes = |chosen: &Chosen, gone: &Range<i64>| {
                chosen.prefix.is_some()
                    && chosen.has(stat, Some(key))
                    && earlier
                        .as_ref()
                        .is_some_and(|it| it.start.max(gone.start) < it.end.min(gone.end))
            };
            let brokers = self.run.model.sources.iter();
            let brokers = brokers.filter(|(name, _)| self.broker.is_none_or(|only| only == **name));
            let mut covered = brokers.flat_map(|(_, it)| &it.forgotten);
            let is_forgotten =
                covered.any(|(chosen, gone)| chosen.is_some_and(|it| takes(&it, gone)));
            before.take_if(|_| is_forgotten);
        }
        assert_eq!(keys.collect::<Vec<_>>(), expected, "{stat} {query:?}");
        assert_coverage(found.coverage, &known, &range);
        found.keys.iter().for_each(|key| {
            assert_figure(key.figure, &self.known_of(&[stat], &[&key.key]), &range)
        });
    }

    fn report(&mut self, stat: &str, topics: Topics) {
        let (asked, zone) = (self.range(stat, 4 * DAY), self.run.zone);
        let (step, name_length) = self.dice.pick(&[(Step::Day, 10), (Step::Month, 7)]);
        let name = |unix| zone.date(unix)[..name_length].to_owned();
        let named = name(asked.start)..=name((asked.end - 1).min(self.run.now));
        let mut periods = BTreeMap::<String, Range<i64>>::new();
        for noon in (asked.start - 32 * DAY..asked.end + 32 * DAY).step_by(20 * HOUR as usize) {
            let day = zone.bucket(Step::Day, noon);
            if named.contains(&name(noon)) {
                periods.entry(name(noon)).or_insert(day.clone()).end = day.end;
            }
        }
        let mut expected = Vec::new();
        for (name, period) in periods.clone() {
            if self.gone(Step::Day, &period).is_some() {
                expected.clear();
                continue;
            }
            let keys = self.by_key(stat, topics, &period).into_iter();
            expected.extend(keys.map(|(key, pair)| (name.clone(), key.to_owned(), pair)));
        }
        let query = self.scoped(between(asked.start, asked.end).step(step).topics(topics));
        let rows = self
            .reader
            .report(stat, &query)
            .unwrap()
            .map(Result::unwrap);
        let rows: Vec<_> = rows
            .inspect(|row| {
                let known = self.known_of(&[stat], &[&row.key]);
                assert_coverage(row.coverage, &known, &periods[&row.period]);
                assert_figure(row.figure, &known, &periods[&row.period]);
            })
            .map(|row| (row.period, row.key, pair(row.figure)))
            .collect();
        assert_eq!(rows, expected, "{stat} {query:?}");
    }

    fn series(&mut self, stat: &str, topics: Topics) {
        let totals = self.by_key(stat, topics, &EVER);
        let prefix = self.dice.pick(&["", "key-1", "orders"]);
        let mut expected = BTreeMap::<String, (Pair, i64, Option<u64>)>::new();
        for (key, series) in self.select(stat, topics) {
            let held = expected
                .entry(key.to_owned())
                .or_insert(((0, 0), i64::MAX, None));
            held.0 = totals[key];
            held.1 = held.1.min(series.first.unwrap());
            let last = series.last.and_then(|(_, value)| value);
            held.2 = last.into_iter().chain(held.2).reduce(|a, b| a + b);
        }
        expected.retain(|key, _| key.starts_with(prefix));
        let limit = 1 + expected.len() / 3;
        let query = self.scoped(Query::new().topics(topics).prefix(prefix).limit(limit));
        let (mut found, mut next) = (Vec::new(), Some(query.clone()));
        while let Some(asked) = next {
            let page = self.reader.series(stat, &asked).unwrap();
            next = page.next.map(|after| query.clone().after(after));
            found.extend(page.series.into_iter().map(|series| {
                (
                    series.key,
                    (
                        pair(series.figure),
                        series.first_seen.unix_seconds(),
                        series.last,
                    ),
                )
            }));
        }
        assert_eq!(found, Vec::from_iter(expected), "{stat} {query:?}");
    }

    fn windows(&mut self, stat: &str) {
        if stat == GAUGE {
            return;
        }
        let mut chosen = self.select(stat, Topics::All);
        let (key, _) = self.dice.pick(&chosen);
        chosen.retain(|(other, _)| *other == key);
        let within = |range: &Range<i64>| {
            chosen
                .iter()
                .map(|(_, series)| series.within(stat, range))
                .fold((0, 0), add)
        };
        let first = chosen
            .iter()
            .filter_map(|(_, series)| series.first)
            .min()
            .unwrap();
        let at = self.moment(stat, 1) + self.dice.up_to(&[100, HOUR, DAY]);
        let at = at.min(self.run.now - 1);
        let query = self.scoped(Query::new());
        let found = self
            .reader
            .windows(stat, key, &query.clone().at(time(at)))
            .unwrap();
        assert_eq!(pair(found.total), within(&EVER));

        let bounds = |window: Window| window.start.unix_seconds()..window.end.unix_seconds();
        for (found, period, count) in [
            (found.minute, MINUTE, 1),
            (found.hour, 10 * MINUTE, 6),
            (found.day, HOUR, 24),
        ] {
            let tick = |unix| unix - (unix - self.run.zone.bucket(Step::Day, unix).start) % period;
            let range = tick(first).max(tick(at) - count * period).min(tick(at))..tick(at);
            match found {
                Some(found) => assert_eq!(
                    (bounds(found), (found.sum, found.times.unwrap_or(0))),
                    (range.clone(), within(&range))
                ),
                None => assert!(STEPS.iter().any(|step| self.gone(*step, &range).is_some())),
            }
        }
        if !self.run.has_jumped {
            let live = self
                .reader
                .windows(stat, key, &query)
                .unwrap()
                .minute
                .unwrap();
            let end = self.run.now - self.run.now % 10;
            let fresh = chosen.iter().flat_map(|(_, series)| &series.fresh);
            let sum = fresh
                .filter(|(at, _)| (end - 60..end).contains(at))
                .map(|(_, sum)| sum)
                .sum();
            assert_eq!(
                (bounds(live).end, live.sum),
                (end, sum),
                "the live minute of {stat} {key}"
            );
        }
    }
}
