//! Asks the store and the model the same random questions.

use super::model::{COUNTED, EVER, Pair, Series, add, join};
use super::*;
use crate::{Figure, Reader, Sort, Topics, Window};

const STEPS: [Step; 3] = [Step::Minute, Step::Hour, Step::Day];

pub(super) struct Check<'a> {
    dice: Dice,
    run: &'a Run,
    reader: &'a Reader,
    dropped: &'a [Vec<Range<i64>>; 3],
    broker: Option<&'static str>,
}

fn pair(figure: Figure) -> Pair {
    let is_unread = figure.kind == crate::Kind::Gauge && figure.times == Some(0);
    assert_eq!(figure.value.is_none(), is_unread);
    (figure.value.unwrap_or(0), figure.times.unwrap())
}

impl<'a> Check<'a> {
    pub fn random(run: &'a mut Run, reader: &'a Reader, dropped: &'a [Vec<Range<i64>>; 3]) -> Self {
        let mut dice = Dice(run.dice.below(i64::MAX) as u64);
        let broker = Some(dice.pick(&BROKERS));
        let broker = broker.filter(|name| run.model.observed.contains_key(name) && dice.one_in(2));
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
        assert!(
            listed.eq(stats.iter().map(|stat| (*stat, count(stat)))),
            "stats"
        );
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
        for (key, series) in self.select(stat, topics) {
            let held = keys.entry(key).or_default();
            *held = add(*held, series.within(stat, range));
        }
        keys.retain(|_, pair| *pair != (0, 0));
        keys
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

    fn assert_coverage(&self, found: crate::Coverage, range: &Range<i64>) {
        let observed = self.run.model.observed_seconds(self.broker, range);
        let found = (
            found.seconds,
            found.observed_seconds,
            found.estimated_seconds,
        );
        assert_eq!(
            found,
            (range.end.abs_diff(range.start), observed, 0),
            "coverage of {range:?}"
        );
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
            assert_eq!(
                [found.put, found.get],
                COUNTED.map(|stat| Some(self.sum(stat, &day)))
            );
            self.assert_coverage(found.coverage, &day);
        }
    }

    fn history(&mut self, stat: &str, topics: Topics, step: Step) {
        let asked = self.range(stat, [HOUR, DAY, 20 * DAY][step as usize]);
        let mut query = self.scoped(between(asked.start, asked.end).step(step).topics(topics));
        let mut chosen = self.select(stat, topics);
        if !chosen.is_empty() && self.dice.one_in(2) {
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
        chosen.retain(|(_, series)| series.within(stat, &range) != (0, 0));
        let (buckets, mut total) = (self.buckets(step, &range), (0, 0));
        assert_eq!(found.points.len(), buckets.len(), "{query:?}");
        for (point, bucket) in found.points.iter().zip(buckets) {
            let parts = chosen
                .iter()
                .map(|(_, series)| series.within(stat, &bucket));
            let expected = parts.fold((0, 0), add);
            let found = (point.start.unix_seconds(), pair(point.figure));
            assert_eq!(found, (bucket.start, expected), "{stat} {query:?}");
            self.assert_coverage(point.coverage, &bucket);
            total = join(stat, total, expected);
        }
        assert_eq!(pair(found.total), total);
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
        let range = self.gone(Step::Day, &range).unwrap_or(range.start)..range.end;
        let cut = range.end.min(zone.bucket(Step::Minute, self.run.now).end);
        let earlier = zone
            .days_before(range.start, days)
            .zip(zone.days_before(cut, days));
        let earlier = earlier.filter(|(start, end)| start < end && !self.dice.one_in(3));
        let earlier = earlier.map(|(start, end)| self.answerable(&(start..end)));
        let mut sort = Sort::Sum;
        if let Some(earlier) = &earlier {
            sort = self.dice.pick(&[Sort::Sum, Sort::Rise, Sort::Fall]);
            query = query.compare(days as u32).sort(sort);
            if self.gone(Step::Day, earlier).is_some() {
                return assert!(self.reader.top(stat, &query).is_err(), "{query:?}");
            }
        }

        let mut keys = self.by_key(stat, topics, &range);
        let before = earlier.map(|earlier| self.by_key(stat, topics, &earlier));
        for (key, _) in before.iter().flatten().filter(|_| sort != Sort::Sum) {
            keys.entry(key).or_default();
        }
        let before = |key| {
            before
                .as_ref()
                .map(|all| all.get(key).map_or(0, |pair| pair.0))
        };
        let mut expected: Vec<_> = keys
            .into_iter()
            .map(|(key, now)| (key, now, before(key)))
            .collect();
        expected.sort_by_key(|(_, (now, _), before)| match sort {
            Sort::Sum => -(*now as i64),
            Sort::Rise => before.unwrap() as i64 - *now as i64,
            Sort::Fall => *now as i64 - before.unwrap() as i64,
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
        assert_eq!(keys.collect::<Vec<_>>(), expected, "{stat} {query:?}");
        self.assert_coverage(found.coverage, &range);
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
        for (name, period) in periods {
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
            .map(|row| (row.period, row.key, pair(row.figure)))
            .collect();
        assert_eq!(rows, expected, "{stat} {query:?}");
    }

    fn series(&mut self, stat: &str, topics: Topics) {
        let prefix = self.dice.pick(&["", "key-1", "orders"]);
        let mut expected = BTreeMap::<String, (Pair, i64, Option<u64>)>::new();
        for (key, series) in self.select(stat, topics) {
            let held = expected
                .entry(key.to_owned())
                .or_insert(((0, 0), i64::MAX, None));
            held.0 = add(held.0, series.within(stat, &EVER));
            held.1 = held.1.min(*series.minutes.keys().next().unwrap());
            held.2 = series.last.map(|(_, value)| value + held.2.unwrap_or(0));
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
        let first = *chosen
            .iter()
            .flat_map(|(_, series)| series.minutes.keys())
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
                    (bounds(found), (found.sum, found.times.unwrap())),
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
