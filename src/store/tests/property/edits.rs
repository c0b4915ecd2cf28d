//! The steps that change the past: forgets, exports and imports, and the removal of expired names.

use super::model::{COUNTED, EVER, Series, join};
use super::sources::without;
use super::*;
use crate::model::names::{EXPIRED, RETIRED};
use crate::model::{Ranges, Source};
use crate::storage::{Selection, Snapshot};

/// The broker, the series and the time of a forget.
#[derive(Debug)]
struct Forget {
    broker: Option<&'static str>,
    chosen: Chosen,
    seconds: Range<i64>,
}

impl Forget {
    fn flags(&self) -> String {
        let flags = [
            self.broker.map(|name| format!("--broker {name}")),
            self.chosen.stat.map(|stat| format!("--stat {stat}")),
            self.chosen
                .prefix
                .map(|prefix| format!("--match {prefix}*")),
            (self.seconds != EVER)
                .then(|| format!("--from {} --to {}", self.seconds.start, self.seconds.end)),
        ];
        Vec::from_iter(flags.into_iter().flatten()).join(" ")
    }
}

impl Run {
    #[cfg(not(feature = "cli"))]
    pub(super) fn edit(&mut self) {
        self.check();
    }

    #[cfg(feature = "cli")]
    pub(super) fn edit(&mut self) {
        use crate::ErrorKind::{Invalid, NotFound};
        use crate::editing::tests::{
            answers_of, assert_same, assert_sound, exported, forgotten, imported,
        };

        self.seal();
        if self.dice.one_in(6) {
            // The run goes on in a new store, which has nothing but the export.
            self.restart(0);
            self.seal();
            let (text, before) = (exported(&self.store, ""), answers_of(&self.store));
            self.store.close(PATIENCE).unwrap();
            self.host.disk = MemoryDisk::default();
            self.store = create(&self.host, self.zone, self.expires);
            imported(&self.store, &text).unwrap();
            assert_same(&answers_of(&self.store), &before);
            assert_eq!(imported(&self.store, &text).unwrap().id, None);
        } else {
            let forget = self.draw_forget();
            println!("forget {}", forget.flags());
            match forgotten(&self.store, &forget.flags()) {
                Err(error) => assert!([Invalid, NotFound].contains(&error.kind()), "{error}"),
                Ok(copy) if self.dice.one_in(2) => {
                    imported(&self.store, copy).unwrap();
                    self.follow_names();
                }
                Ok(_) => self.model_forget(&forget),
            }
        }
        // The windows in memory keep what was recorded in the last minute.
        self.has_jumped = true;
        self.seal();
        assert_sound(&self.store.engine.access);
        self.check();
    }

    fn draw_forget(&mut self) -> Forget {
        let all = self.model.stats.values().flat_map(BTreeMap::values);
        let minutes = Vec::from_iter(
            all.flat_map(|it| it.minutes.keys().copied())
                .chain([self.now]),
        );
        let (step, at) = (
            self.dice
                .pick(&[Step::Minute, Step::Minute, Step::Hour, Step::Day]),
            self.dice.pick(&minutes),
        );
        let [before, after] = [(); 2].map(|()| self.dice.up_to(&[100, 3 * HOUR, 3 * DAY]));
        let seconds = self.zone.widen(step, &(at - before..at + after));
        Forget {
            broker: Some(self.broker()).filter(|_| !self.dice.one_in(4)),
            chosen: Chosen {
                stat: self
                    .dice
                    .pick(&[None, None, None, Some(PUTS), Some(GAUGE), Some("WIDE")]),
                prefix: self.dice.pick(&[
                    None,
                    None,
                    None,
                    Some("orders"),
                    Some("key-1"),
                    Some("rmq"),
                ]),
            },
            seconds: if self.dice.one_in(4) { EVER } else { seconds },
        }
    }

    fn model_forget(
        &mut self,
        Forget {
            broker,
            chosen,
            seconds,
        }: &Forget,
    ) {
        let [.., expired] = self.dropped();
        let is_all = chosen.stat.is_none() && chosen.prefix.is_none();
        let (mut losses, mut touched) = (Vec::new(), BTreeSet::new());
        for (stat, keys) in &mut self.model.stats {
            for ((key, own), series) in keys {
                if broker.is_some_and(|only| only != *own) || !chosen.has(stat, Some(key)) {
                    continue;
                }
                // If a gauge's peak goes, nothing is left to say what it was on the expired days.
                let [all, gone] = [&EVER, seconds].map(|range| series.within(stat, range));
                if stat == GAUGE && gone.1 > 0 && gone.0 == all.0 {
                    let minutes = series.minutes.iter_mut();
                    let expired =
                        minutes.filter(|it| expired.iter().any(|days| days.contains(it.0)));
                    expired.for_each(|(_, (peak, _))| *peak = 0);
                }
                for (minute, (sum, _)) in series.minutes.extract_if(seconds.clone(), |_, _| true) {
                    touched.insert(*own);
                    let way = ["TOPIC_PUT_NUMS", "GROUP_GET_NUMS"]
                        .iter()
                        .position(|it| it == stat);
                    if let Some(way) = way.filter(|_| chosen.prefix.is_some()) {
                        losses.push((
                            ["BROKER_PUT_NUMS", "BROKER_GET_NUMS"][way],
                            *own,
                            minute,
                            sum,
                        ));
                        losses.extend((!key.starts_with(SYSTEM_TOPIC)).then_some((
                            COUNTED[way],
                            *own,
                            minute,
                            sum,
                        )));
                    }
                }
                series.last = series
                    .last
                    .map(|(at, value)| (at, value.filter(|_| !seconds.contains(&at))));
            }
        }
        for (total, broker, minute, sum) in losses {
            let totals = self.model.stats.get_mut(total).unwrap();
            let minutes = &mut totals
                .get_mut(&("DefaultCluster".to_owned(), broker))
                .unwrap()
                .minutes;
            minutes.get_mut(&minute).unwrap().0 -= sum;
            minutes.retain(|_, pair| *pair != (0, 0));
        }
        for (name, sources) in &mut self.model.sources {
            if broker.is_some_and(|only| only != *name) || !(is_all || touched.contains(name)) {
                continue;
            }
            // Dated events cover no time in the model, but their minutes lose the chosen keys too.
            let read = |snapshot: &Snapshot| {
                snapshot.coverage(&broker_name(name), &Ranges::from_iter([seconds.clone()]))
            };
            let stored = self.store.engine.access.read(read).unwrap();
            let dated = (stored.iter()).filter(|it| !is_all && it.0.source == Source::DatedEvents);
            let covered = sources.spans.values().flatten().cloned();
            let covered = covered.chain(dated.flat_map(|(_, spans)| spans.iter()));
            let covered = covered
                .map(|it| it.start.max(seconds.start)..it.end.min(seconds.end).min(self.now + 1));
            let gone = Vec::from_iter(covered.filter(|it| !it.is_empty()));
            if is_all && (!gone.is_empty() || touched.contains(name) || *seconds == EVER) {
                sources
                    .spans
                    .values_mut()
                    .for_each(|spans| *spans = without(spans, seconds));
                sources.spans.retain(|_, spans| !spans.is_empty());
                let rests = |(of, held): &(Option<Chosen>, Range<i64>)| {
                    Vec::from_iter(
                        without(std::slice::from_ref(held), seconds)
                            .into_iter()
                            .map(|it| (*of, it)),
                    )
                };
                sources.forgotten = sources.forgotten.iter().flat_map(rests).collect();
            }
            if !is_all || *seconds != EVER {
                (sources.forgotten).extend(
                    gone.into_iter()
                        .map(|it| ((!is_all).then_some(*chosen), it)),
                );
            }
        }
        self.follow_names();
    }

    /// Names go whenever maintenance runs, so the model follows before a name can come back.
    pub(super) fn settle_names(&mut self) {
        let all = self.model.stats.values().flat_map(BTreeMap::values);
        let oldest = all.filter_map(|series| series.first).min();
        if self.expires && oldest.is_some_and(|first| first < self.latest.max(self.now) - LIMITS[2])
        {
            self.seal();
        }
    }

    pub(super) fn seal(&mut self) {
        self.store.engine.flush_and_seal().unwrap();
        if self.expires {
            self.follow_names();
        }
    }

    /// The first minute of each series that the store names, by stat, key and broker.
    fn stored_names(&self) -> BTreeMap<(String, String, String), i64> {
        let read = self.store.engine.access.read(|snapshot| {
            let mut names = BTreeMap::new();
            for broker in snapshot.catalog.entries() {
                for (family, stat) in snapshot.catalog.families(broker.id) {
                    snapshot.keys(&Selection::all(family, stat.kind), |_, key| {
                        let first = snapshot.name(family, key).unwrap().unwrap().first_seen();
                        names.insert(
                            (
                                stat.name.clone(),
                                key.to_owned(),
                                broker.name().name().to_owned(),
                            ),
                            first,
                        );
                    })?;
                }
            }
            Ok(names)
        });
        read.unwrap()
    }

    /// Takes over which names the store has removed, after checking that they had no history. Their
    /// counts stay in the model, so the questions check that no total has changed.
    fn follow_names(&mut self) {
        let (names, catalog, expired) = (
            self.stored_names(),
            self.store.engine.catalog(),
            self.dropped()[2].clone(),
        );
        let is_expired = |minute: &i64| expired.iter().any(|it| it.contains(minute));
        for (stat, keys) in &mut self.model.stats {
            let first = |key: &str, broker: &str| {
                names
                    .get(&(stat.clone(), key.to_owned(), broker.to_owned()))
                    .copied()
            };
            let removed = Vec::from_iter(keys.extract_if(.., |(key, broker), it| {
                it.minutes.is_empty() || first(key, broker).is_none()
            }));
            for ((key, broker), series) in removed {
                assert!(
                    series.minutes.keys().all(is_expired),
                    "{stat} {key} of {broker} is gone"
                );
                assert!(
                    !series.minutes.is_empty() || first(&key, broker).is_none(),
                    "{stat} {key} of {broker} is left"
                );
                let is_retired = catalog.broker(&broker_name(broker)).is_none();
                let heirs = [
                    (&*key, RETIRED),
                    (EXPIRED, if is_retired { RETIRED } else { broker }),
                ];
                let heir = heirs
                    .into_iter()
                    .skip(usize::from(!is_retired))
                    .find(|(key, broker)| first(key, broker).is_some());
                assert!(
                    heir.is_some()
                        || series.minutes.is_empty()
                        || [GAUGE, "WIDE"].contains(&&**stat),
                    "{stat} {key} has no heir"
                );
                if let Some((key, broker)) = heir.filter(|_| !series.minutes.is_empty()) {
                    let heir: &mut Series = keys.entry((key.to_owned(), broker)).or_default();
                    for (minute, pair) in series.minutes {
                        let held = heir.minutes.entry(minute).or_default();
                        *held = join(stat, *held, pair);
                    }
                }
            }
            for ((key, broker), series) in keys {
                // Where minutes have expired, or only its share of a total went, the store cannot tell.
                let (found, truth) = (first(key, broker), series.minutes.keys().next().copied());
                assert!(
                    found == truth
                        || (found < truth && (self.expires || stat.starts_with("BROKER")))
                        || found > truth && is_expired(&truth.unwrap()),
                    "{stat} {key} of {broker} starts at {found:?}, not {truth:?}"
                );
                series.first = found;
            }
        }
        self.model.sources.retain(|name, sources| {
            sources.sent_since.retain(|stat, _| {
                catalog.stat(stat).is_some()
                    || crate::model::stats::known(stat).is_some()
                    || !self.model.stats.contains_key(stat)
            });
            let is_stored = catalog.broker(&broker_name(name)).is_some();
            assert!(
                is_stored
                    || sources
                        .spans
                        .values()
                        .flatten()
                        .all(|it| is_expired(&(it.end - 1))
                            || it.end <= expired.last().map_or(0, |it| it.end)),
                "{name} is gone"
            );
            is_stored
        });
        self.model.stats.retain(|_, keys| !keys.is_empty());
    }
}
