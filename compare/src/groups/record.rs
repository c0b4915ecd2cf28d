//! What a record costs the thread that makes it, beside the crates.

use std::time::Duration;

use anyhow::Result;

use super::Run;
use crate::measure::interleave;
use crate::recorders::{Course, Entrant, Metrics, Ours, Prometheus, PrometheusClient, Work};
use crate::report::{Row, Unit};

const PEERS: [&str; 3] = ["`metrics`", "`prometheus`", "`prometheus-client`"];

/// Each with its keys, and its targets for one thread and for two.
const RACES: [(&str, Work, usize, [f64; 2]); 4] = [
    ("`put` by name, 1,000 topics", Work::Put, 1_000, [2.5, 5.0]),
    ("`get` by name, 1,000 pairs", Work::Get, 1_000, [3.5, 5.0]),
    (
        "`get` by name, 100,000 pairs",
        Work::Get,
        100_000,
        [2.0, 2.0],
    ),
    (
        "`put` by handle, 1,000 topics",
        Work::PutByHandle,
        1_000,
        [1.0, 4.0],
    ),
];

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let (rounds, lap) = (run.size(9, 1), Duration::from_millis(run.size(100, 10)));
    let mut rows = Vec::new();
    for (name, work, keys, targets) in RACES {
        let course = Course::new(work, run.size(keys, keys / 50), run.size(1 << 20, 1 << 13));
        let ours = Ours::open(&run.fresh_path())?;
        let peers = (Metrics::new(), Prometheus::new()?, PrometheusClient::new());
        let entrants = [
            Entrant::checked(&ours, &course)?,
            Entrant::checked(&peers.0, &course)?,
            Entrant::checked(&peers.1, &course)?,
            Entrant::checked(&peers.2, &course)?,
        ];
        for (threads, target) in (1..).zip(targets) {
            let [ours, peers @ ..] = interleave::<4>(rounds, |entrant, _| {
                Ok(entrants[entrant].lap(threads, lap).cpu)
            })?;
            let row = Row::new(format!("{name}, {threads}-thread CPU"), Unit::Seconds, ours);
            rows.push(row.against(PEERS.into_iter().zip(peers)).better_by(target));
        }
    }
    Ok(rows)
}
