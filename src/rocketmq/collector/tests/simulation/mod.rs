//! Drives the deciding function with a model cluster that knows the truth.
//!
//! Each seed draws its own settings and a few kinds of trouble. `BROKERSTATS_SEEDS` can name
//! another range of seeds, such as `0..100000`.

mod answers;
mod check;
mod cluster;
mod driver;
mod guards;
mod overload;
mod steady;
mod timing;
mod trouble;

use std::ops::Range;

use self::cluster::Cluster;
use self::driver::Driver;
use self::trouble::Trouble;
use super::*;
use crate::testing::disk::Random;

/// The time with traffic, apart from long absences.
const BUSY_MS: i64 = 9 * MINUTE * 1_000;
/// Enough for every slice to be swept twice.
const SETTLE_MS: i64 = 3 * MINUTE * 1_000;

#[derive(Clone, Copy, Debug)]
enum Event {
    Put,
    Consume,
    Commit { group: usize },
    Begin(Trouble),
    End(Trouble),
}

fn seeds() -> Range<u64> {
    let named = std::env::var("BROKERSTATS_SEEDS").unwrap_or_else(|_| "0..200".to_owned());
    let (first, end) = named.split_once("..").expect("a range such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len() as u64) as usize]
}

fn below_ms(random: &mut Random, bound_ms: i64) -> i64 {
    random.below(bound_ms as u64) as i64
}

fn simulate(seed: u64) -> Result<(), String> {
    let mut random = Random::new(seed);
    let day_start_ms = pick(&mut random, &[NOON, MONDAY + DAY - 5 * MINUTE]) * 1_000;
    let start_ms = day_start_ms + below_ms(&mut random, 60_000);
    let mut cluster = Cluster::new(&mut random, start_ms);
    // On 4.9 the backfill's search could take in an old message, and puts are held to be exact.
    if cluster.version == V5 {
        cluster.put_earlier(&mut Random::new(!seed));
    }
    let mut driver = Driver::new(&mut random, &cluster);

    // The truth begins with the first poll.
    let calm_ms = start_ms + 5_000;
    let mut events = Vec::new();
    let kinds = [(); 2].map(|()| pick(&mut random, Trouble::ALL));
    let mut free_ms = calm_ms;
    for _ in 0..random.below(4) {
        let trouble = pick(&mut random, &kinds);
        let begin_ms = free_ms + below_ms(&mut random, BUSY_MS / 4);
        let end_ms = begin_ms + trouble.length_ms(&mut random, driver.interval_ms());
        events.extend([
            (begin_ms, Event::Begin(trouble)),
            (end_ms, Event::End(trouble)),
        ]);
        free_ms = if trouble.may_overlap() {
            begin_ms
        } else {
            end_ms
        };
    }
    let last_ms = events
        .iter()
        .map(|(at_ms, _)| at_ms + MINUTE * 1_000)
        .fold(calm_ms + BUSY_MS, i64::max);
    for _ in 0..pick(&mut random, &[12, 40, 150]) {
        // Half of the traffic falls near some trouble, however long that lasts.
        let near_ms = pick(
            &mut random,
            &Vec::from_iter(events.iter().take(8).map(|it| it.0).chain([calm_ms])),
        );
        let at_ms = match random.below(2) {
            0 => near_ms - 90_000 + below_ms(&mut random, 180_000),
            _ => calm_ms + below_ms(&mut random, BUSY_MS),
        };
        let at_ms = at_ms.clamp(calm_ms, last_ms);
        events.extend([
            (at_ms, Event::Put),
            (at_ms + below_ms(&mut random, 3_000), Event::Consume),
        ]);
    }
    events.sort_by_key(|(at_ms, _)| -at_ms);

    while let Some((at_ms, event)) = events.pop() {
        driver.run_until(&mut cluster, at_ms);
        match event {
            Event::Put => cluster.put(&mut random),
            Event::Consume => {
                for group in cluster.consume(&mut random) {
                    let at_ms = at_ms + below_ms(&mut random, 4_000);
                    events.insert(
                        events.partition_point(|it| it.0 > at_ms),
                        (at_ms, Event::Commit { group }),
                    );
                }
            }
            Event::Commit { group } => cluster.commit(group),
            Event::Begin(trouble) => trouble.begin(&mut random, &mut cluster, &mut driver),
            Event::End(trouble) => trouble.end(&mut random, &mut cluster, &mut driver),
        }
    }
    driver.run_until(&mut cluster, last_ms + SETTLE_MS + driver.interval_ms());
    check::check(&cluster, &driver).map_err(|wrong| {
        let troubles = Vec::from_iter(
            cluster
                .troubles
                .iter()
                .map(|(ms, trouble)| (ms.start - start_ms..ms.end - start_ms, trouble)),
        );
        format!(
            "seed {seed}, {:?} from {start_ms}, {troubles:?}: {wrong}",
            cluster.version
        )
    })
}

#[test]
fn what_is_observed_is_true_and_estimates_keep_their_bounds() {
    let failures = Vec::from_iter(seeds().filter_map(|seed| simulate(seed).err()).take(20));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
