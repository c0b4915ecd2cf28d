//! The questions whose answers list keys.

use super::*;

impl Check<'_> {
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

    pub(super) fn top(&mut self, stat: &str, topics: Topics) {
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

    pub(super) fn report(&mut self, stat: &str, topics: Topics) {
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

    pub(super) fn series(&mut self, stat: &str, topics: Topics) {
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

    pub(super) fn windows(&mut self, stat: &str) {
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
            let holders = self.run.model.stats[stat]
                .keys()
                .filter(|(of, broker)| of == key && self.broker.is_none_or(|only| only == *broker));
            let mut sources = holders.filter_map(|(_, broker)| self.run.model.sources.get(broker));
            if sources.any(|it| it.is_being_polled(stat, self.run.now)) {
                let whole = bounds(live);
                assert_eq!((whole.end % MINUTE, live.sum), (0, within(&whole).0));
                return;
            }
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
