//! Answers take seconds to arrive, so that sweeps run late and uptimes are old when they are read.

use super::super::super::decide::Subject;
use super::*;
use crate::model::{Quality, Ranges, Source};
use crate::testing::cluster::Windows;

/// No window that holds a put starts or ends further from it than this.
const REACH_MS: i64 = 75_000;

/// Puts come far apart, so that each can be held against what was counted around it.
fn simulate(seed: u64) -> Result<u64, String> {
    let mut random = Random::new(seed);
    let mut cluster = Cluster::new(&mut random, NOON * 1_000);
    let master = &mut cluster.nodes[0];
    master.windows = Windows::new(master.boot_ms - below_ms(&mut random, 10_000));
    let mut driver = Driver::new(&mut random, &cluster);
    driver.slow_percent = pick(&mut random, &[3, 10, 30]);
    for _ in 0..8 {
        let at_ms = cluster.now_ms + 2 * REACH_MS + below_ms(&mut random, 60_000);
        driver.run_until(&mut cluster, at_ms);
        cluster.put(&mut random);
        if seed % 2 == 1 {
            driver.run_until(&mut cluster, at_ms + below_ms(&mut random, 60_000));
            driver.start(&cluster);
        }
    }
    let end_ms = cluster.now_ms + SETTLE_MS;
    driver.run_until(&mut cluster, end_ms);

    let [observed, estimated] = [Quality::Observed, Quality::Estimated].map(|wanted| {
        let spans = (driver.covered.iter()).filter(|it| (it.0, it.1) == (Source::PutBytes, wanted));
        Ranges::from_iter(spans.map(|it| it.2.clone()))
    });
    let (sure, mut exact) = (observed.without(&estimated), 0);
    let puts = || (cluster.truth.iter()).filter(|it| matches!(it.subject, Subject::Puts(_)));
    for put in puts() {
        let near = put.at_ms - REACH_MS..put.at_ms + REACH_MS;
        let sent = puts().filter(|it| it.subject == put.subject && near.contains(&it.at_ms));
        // Only a window gives calls, so these are what the windows held.
        let read = driver.counts.iter().filter(|it| {
            it.source == Source::PutBytes && it.subject == put.subject && near.contains(&it.ms.end)
        });
        let sent = sent.count() as u64;
        let read: u64 = read.map(|it| it.tally.calls).sum();
        let is_observed = sure.within(near.clone()).eq([near]);
        if read > sent || (is_observed && read < sent) {
            return Err(format!("seed {seed}: {read} calls for {sent} at {put:?}"));
        }
        exact += u64::from(is_observed);
    }
    Ok(exact)
}

#[test]
fn slow_answers_make_no_window_count_twice_and_hide_none() {
    let outcomes = Vec::from_iter(seeds().map(simulate));
    let failures = Vec::from_iter(outcomes.iter().filter_map(|it| it.clone().err()).take(20));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(outcomes.iter().flatten().sum::<u64>() > 0, "none observed");
}

#[test]
fn a_restart_before_the_second_poll_does_not_take_the_brokers_skew_for_our_error() {
    for seed in [939, 3_589, 9_707] {
        simulate(seed).unwrap();
    }
}

#[test]
fn an_old_uptime_is_no_step_of_the_brokers_clock() {
    simulate(415).unwrap();
}
