//! Random histories, on which every answer must equal that of a plain map of minutes.
//!
//! A failure names its seed. `BROKERSTATS_SEEDS=500 cargo test --lib property` runs more of them.

mod calendar;
mod check;
mod edits;
mod model;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use self::calendar::{ZONES, Zone};
use self::check::Check;
use self::model::{BROKERS, GAUGE, Model, SYSTEM_TOPIC};
use self::sources::{By, Chosen, POLL_SECONDS};
use super::*;
use crate::Broker;
use crate::ingest::WriterKind;
use crate::model::stats::Call;
use crate::model::{CoverageKey, Quality, Ranges, Source};
use crate::record::{Row, Tally};
use crate::storage::{Level, Slot};

const STEPS_PER_RUN: usize = 90;
/// Minutes, hours and days, in the runs that let history expire.
const LIMITS: [i64; 3] = [3 * HOUR, 2 * DAY, 4 * DAY];

/// SplitMix64, so that a seed means the same run for ever.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: i64) -> i64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as i64
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as i64) as usize]
    }

    fn one_in(&mut self, odds: i64) -> bool {
        self.below(odds) == 0
    }

    /// From 1 up to one of `bounds`, so that small and large are both common.
    fn up_to(&mut self, bounds: &[i64]) -> i64 {
        let bound = self.pick(bounds);
        1 + self.below(bound)
    }

    fn amount(&mut self) -> u64 {
        self.up_to(&[1, 40, 1 << 40]) as u64
    }

    fn operation(&mut self) -> Operation<'static> {
        let topic = self
            .pick(&["orders", "orders2", "%RETRY%billing", SYSTEM_TOPIC])
            .into();
        let (messages, bytes) = (self.amount(), self.amount());
        let (group, key) = (self.pick(&["billing", "audit"]).into(), self.below(5));
        match self.below(4) {
            0 => Operation::Put {
                topic,
                messages,
                bytes,
            },
            1 => Operation::Get {
                topic,
                group,
                messages,
                bytes,
            },
            kind => self.keyed(kind == 2, key),
        }
    }

    fn keyed(&mut self, is_gauge: bool, key: i64) -> Operation<'static> {
        let (key, sum) = (format!("key-{key}").into(), self.amount());
        match is_gauge {
            true => Operation::Gauge {
                stat: GAUGE.into(),
                key,
                value: sum - 1,
            },
            false => Operation::Add {
                stat: "WIDE".into(),
                key,
                sum,
                times: self.amount() - 1,
            },
        }
    }

    /// A few, or at times enough keys of one stat for several blocks and tiles.
    fn operations(&mut self) -> Vec<Operation<'static>> {
        if !self.one_in(10) {
            return (0..self.up_to(&[12])).map(|_| self.operation()).collect();
        }
        let (is_gauge, stride) = (self.one_in(4), self.pick(&[1, 1, 3, 400]));
        (self.below(9)..900)
            .step_by(stride)
            .map(|key| self.keyed(is_gauge, key))
            .collect()
    }
}

struct Run {
    dice: Dice,
    zone: Zone,
    expires: bool,
    host: Host,
    store: Store,
    model: Model,
    now: i64,
    latest: i64,
    /// The latest time that the clock has left by a jump, even for a moment.
    furthest: i64,
    /// The time that has really passed while the store was open, and the times of dated records.
    lived: Ranges<i64>,
    dated: Vec<Range<i64>>,
    /// These three are since the store was opened.
    handles: BTreeMap<&'static str, Broker>,
    observed: BTreeSet<&'static str>,
    has_jumped: bool,
}

fn create(host: &Host, zone: Zone, expires: bool) -> Store {
    let [minutes, hours, days] = if expires {
        LIMITS.map(span)
    } else {
        [Duration::MAX; 3]
    };
    let keep = |builder: Builder| {
        builder
            .keep_minutes(minutes)
            .keep_hours(hours)
            .keep_days(days)
    };
    host.try_open(|builder| keep(builder.zone(zone.name)))
        .unwrap()
}

impl Run {
    fn new(seed: u64) -> Self {
        let (zone, expires) = (ZONES[seed as usize % ZONES.len()], seed % 2 == 1);
        let now = zone.change - 2 * DAY;
        let host = Host::new(now);
        Self {
            dice: Dice(seed),
            zone,
            expires,
            store: create(&host, zone, expires),
            host,
            model: Model::default(),
            now,
            latest: now,
            furthest: now,
            lived: Ranges::default(),
            dated: Vec::new(),
            handles: BTreeMap::new(),
            observed: BTreeSet::new(),
            has_jumped: false,
        }
    }

    fn step(&mut self) {
        match self.dice.below(27) {
            0..6 => self.record(),
            6..10 => self.ingest(),
            10..15 => self.advance(),
            15 => self.jump(),
            16 => self.reopen(),
            17 => self.seal(),
            18 => self.jump_and_return(),
            19 => self.say_alive(),
            20..22 => self.poll_or_import(),
            22..25 => self.edit(),
            _ => self.check(),
        }
        self.latest = self.latest.max(self.now);
    }

    /// The first is the busiest, so that late data often meets sealed data.
    fn broker(&mut self) -> &'static str {
        BROKERS[self.dice.pick(&[0, 0, 0, 1, 2])]
    }

    fn record(&mut self) {
        self.settle_names();
        let name = self.broker();
        let broker = self
            .handles
            .entry(name)
            .or_insert_with(|| self.store.broker(name).unwrap());
        self.observed.insert(name);
        for operation in self.dice.operations() {
            self.model
                .record((name, By::Host), self.now, self.now, &operation);
            match operation {
                Operation::Alive | Operation::Note { .. } => {}
                Operation::Put {
                    topic,
                    messages,
                    bytes,
                } => broker.put(&topic, messages, bytes),
                Operation::Get {
                    topic,
                    group,
                    messages,
                    bytes,
                } => {
                    broker.group(&topic, &group).get(messages, bytes);
                }
                Operation::Add {
                    stat,
                    key,
                    sum,
                    times,
                } => broker.add(&stat, &key, sum, times),
                Operation::Observe { .. } => panic!("the model has no histograms"),
                Operation::Gauge { stat, key, value } => broker.gauge(&stat, &key, value),
            }
        }
    }

    fn ingest(&mut self) {
        self.settle_names();
        // Which of two readings is the last depends on the order of their arrival.
        self.store.flush(PATIENCE).unwrap();
        let name = self.broker();
        let wide = self
            .model
            .stats
            .get("WIDE")
            .and_then(|keys| keys.values().last());
        let busy: Vec<_> = wide
            .iter()
            .flat_map(|series| series.minutes.keys().copied())
            .collect();
        let at = match busy.is_empty() || self.dice.one_in(2) {
            true => self.now + 1 - self.dice.up_to(&[100, 3 * HOUR, 3 * DAY, 35 * DAY]),
            false => (self.dice.pick(&busy) + self.dice.below(200)).min(self.now),
        };
        let operations = self.dice.operations().into_iter();
        let events: Vec<_> = operations
            .map(|operation| event(name, at, operation))
            .collect();
        self.store.engine.ingest(&events, None).unwrap();
        for event in &events {
            self.model
                .record((name, By::Sender), at, self.now, &event.operation);
        }
        self.dated.push(at..at + 1);
        if self.now - at <= MINUTE {
            self.model
                .cover(name, By::Sender, self.now..self.now + 2 * MINUTE);
        }
    }

    /// Between two of these, or of the current events, the sender is silent.
    fn say_alive(&mut self) {
        self.settle_names();
        let name = self.broker();
        self.store
            .engine
            .ingest(&[event(name, self.now, Operation::Alive)], None)
            .unwrap();
        self.model
            .cover(name, By::Sender, self.now..self.now + 2 * MINUTE);
    }

    /// Another source covers some time that has passed, and counts puts in it.
    fn poll_or_import(&mut self) {
        self.settle_names();
        let (name, end) = (
            self.broker(),
            self.now - self.dice.pick(&[0, 0, 50, HOUR, DAY]),
        );
        let seconds = end - self.dice.up_to(&[100, 3 * HOUR])..end;
        let (by, kind, source, quality) = self.dice.pick(&[
            (By::Log, WriterKind::Import, Source::Log, Quality::Observed),
            (
                By::Offsets {
                    is_estimated: false,
                },
                WriterKind::Poll,
                Source::QueueOffsets,
                Quality::Observed,
            ),
            (
                By::Offsets { is_estimated: true },
                WriterKind::Poll,
                Source::QueueOffsets,
                Quality::Estimated,
            ),
        ]);
        let (broker, engine, messages) =
            (broker_name(name), &self.store.engine, self.dice.amount());
        let mut write = engine.write(kind);
        write.batch.cover(
            CoverageKey {
                quality,
                ..CoverageKey::observed(&broker, source)
            },
            seconds.clone(),
        );
        if by == By::Log {
            self.dated.push(seconds.clone());
        } else {
            write
                .batch
                .facts
                .entry(broker.clone())
                .or_default()
                .poll_seconds = Some(POLL_SECONDS as u32);
            let targets = write
                .targets(source, &broker, Row::new(Call::Put, "orders", ""), false)
                .unwrap();
            write.count(&targets, seconds.start * 1_000, Tally::new(0, messages, 0));
            let put = Operation::Put {
                topic: "orders".into(),
                messages,
                bytes: 0,
            };
            self.model.record((name, by), seconds.start, self.now, &put);
        }
        engine.commit(write, None).unwrap();
        self.model.cover(name, by, seconds);
    }

    fn advance(&mut self) {
        let seconds = self.dice.up_to(&[15, 100, 100, HOUR, 9 * HOUR, 2 * DAY]);
        self.lived.insert(self.now..self.now + seconds);
        self.pass(seconds);
    }

    fn pass(&mut self, seconds: i64) {
        if self.now < self.furthest {
            // Whether a held reading is from the future is judged at the commit.
            self.store.flush(PATIENCE).unwrap();
        }
        self.host.clock.advance(span(seconds));
        for broker in &self.observed {
            self.model
                .cover(broker, By::Host, self.now..self.now + seconds);
        }
        self.now += seconds;
    }

    fn jump(&mut self) {
        let to =
            self.now + (2 + self.dice.up_to(&[100, 3 * HOUR, 6 * DAY])) * self.dice.pick(&[-1, 1]);
        // To stay in expired time would take it into use again, which a test of its own covers.
        self.set_clock(if self.expires {
            to.max(self.latest - 2 * HOUR)
        } else {
            to
        });
    }

    /// The clock is far out for a minute or so, with or without a restart on either side.
    fn jump_and_return(&mut self) {
        let error = (HOUR + self.dice.up_to(&[DAY, 40 * DAY])) * self.dice.pick(&[-1, 1]);
        self.set_clock(self.now + error);
        if self.dice.one_in(3) {
            self.restart(0);
        }
        self.record();
        let seconds = self.dice.up_to(&[100]);
        self.lived.insert(self.now..self.now + seconds);
        self.pass(seconds);
        self.seal();
        self.set_clock(self.now - error);
    }

    fn set_clock(&mut self, to: i64) {
        // A smaller step is within what the store takes for jitter.
        if to.abs_diff(self.now) > 2 {
            self.store.flush(PATIENCE).unwrap();
            (self.furthest, self.now) = (self.furthest.max(self.now), to);
            self.host.clock.set(time(to));
            self.has_jumped = true;
        }
    }

    fn reopen(&mut self) {
        let seconds = self.dice.up_to(&[15, 100, 100, HOUR, 9 * HOUR, 2 * DAY]);
        self.restart(seconds);
    }

    fn restart(&mut self, downtime: i64) {
        self.store.close(PATIENCE).unwrap();
        (self.handles, self.observed, self.has_jumped) = Default::default();
        let all = self.model.stats.values_mut().flat_map(BTreeMap::values_mut);
        all.for_each(|series| series.fresh.clear());
        self.pass(downtime);
        self.store = self
            .host
            .try_open(|builder| builder.zone(self.zone.name))
            .unwrap();
    }

    /// What has expired, which the store decides within the rule that is checked here.
    fn dropped(&self) -> [Vec<Range<i64>>; 3] {
        let catalog = self
            .store
            .engine
            .access
            .read(|snapshot| Ok(snapshot.catalog.clone()));
        let catalog = catalog.unwrap();
        Level::ALL.map(|level| {
            let start = |slot: Slot| slot.start(&catalog.calendar);
            let dropped = catalog
                .dropped(level)
                .iter()
                .map(|gone| start(gone.start)..start(gone.end));
            // A dated record can attest its whole period, which is at most this long.
            let period = [HOUR, DAY + HOUR, 32 * DAY][level as usize];
            let attested = self
                .dated
                .iter()
                .map(|at| at.start - period..at.end + period);
            let lived = Ranges::from_iter(self.lived.iter().chain(attested));
            let is_in_expired_days = |gone: &Range<i64>| {
                let days = catalog.seconds_of(catalog.dropped(Level::Day));
                level != Level::Day && days.contains(gone.end - 1)
            };
            let is_old = |gone: &Range<i64>| {
                lived.length_within(gone.end..i64::MAX) as i64 >= LIMITS[level as usize]
                    || is_in_expired_days(gone)
            };
            dropped
                .inspect(|gone| assert!(self.expires && is_old(gone), "{gone:?}"))
                .collect()
        })
    }

    fn check(&mut self) {
        match self.expires {
            // Otherwise something might expire between two questions.
            true => self.seal(),
            false => self.store.flush(PATIENCE).unwrap(),
        }
        let reader = self.store.reader();
        for (name, broker) in &self.handles {
            if let Ok(stored) = reader.baselines(&Query::new().broker(*name)) {
                let held = broker.baselines();
                assert_eq!(
                    (&held, held.caveats),
                    (&stored, stored.caveats),
                    "baselines from memory"
                );
            }
        }
        let dropped = self.dropped();
        for _ in 0..3 {
            Check::random(self, &reader, &dropped).everything();
        }
    }
}

#[test]
fn every_answer_equals_that_of_a_plain_map() {
    let seeds = std::env::var("BROKERSTATS_SEEDS").unwrap_or("6".to_owned());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    (first.parse().unwrap()..end.parse().unwrap()).for_each(run_seed);
}

#[cfg(feature = "cli")]
#[test]
fn the_answers_hold_where_edits_meet_other_sources_and_expiry() {
    // Calls of a key that one broker has lost; the lifetime of a copy; a copy imported twice; the start
    // of a total that a forget removed; forgotten time for which another broker is
    // awaited; and the minutes of a copied day whose hours had expired.
    [62, 71, 101, 131, 347, 445].into_iter().for_each(run_seed);
}

fn run_seed(seed: u64) {
    println!("seed {seed}");
    let mut run = Run::new(seed);
    (0..STEPS_PER_RUN).for_each(|_| run.step());
    run.check();
    run.seal();
    run.check();
    assert_eq!(run.store.health().cause, None);
}
