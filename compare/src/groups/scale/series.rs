//! Two hours of the workload at 10,000 and at 100,000 series, tick by tick in turn.

use anyhow::{Result, ensure};

use crate::groups::{Run, heap};
use crate::measure::{Cost, median};
use crate::replay::{Replay, TICK};
use crate::report::{Row, Unit};
use crate::traffic::{Traffic, days_ago};

const HOURS: usize = 2;
const TICKS_PER_HOUR: usize = 360;
/// An hour is sealed in one of the ticks of the two minutes after it.
const TICKS_TO_SEAL: usize = 12;

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let sizes = [run.series(), run.series() * 10];
    let mut stores = Vec::new();
    for size in sizes {
        stores.push((
            Traffic::new(size),
            Replay::open(&run.fresh_path(), days_ago(1))?,
        ));
    }
    let mut costs = [Vec::new(), Vec::new()];
    for tick in 0..(HOURS * TICKS_PER_HOUR + TICKS_TO_SEAL) as u64 {
        for ((traffic, replay), costs) in stores.iter_mut().zip(&mut costs) {
            let seconds = tick * TICK.as_secs()..(tick + 1) * TICK.as_secs();
            replay.record(traffic, &traffic.during(seconds));
            costs.push(replay.commit_after(TICK)?);
        }
    }
    stores
        .into_iter()
        .try_for_each(|(_, replay)| replay.check_and_close())?;

    let (small, large) = (Ticks::of(&costs[0])?, Ticks::of(&costs[1])?);
    let heap = |size| anyhow::Ok(heap::measure(run, size)?.per_series * size as f64);
    let row = |work, unit, tenth, ours| {
        Row::new(format!("100,000 series: {work}"), unit, ours).grown_from(tenth, 12.0)
    };
    Ok(vec![
        row(
            "flush, CPU",
            Unit::Seconds,
            small.flush_cpu,
            large.flush_cpu,
        ),
        row("seal, CPU", Unit::Seconds, small.seal_cpu, large.seal_cpu),
        row("heap", Unit::Bytes, heap(sizes[0])?, heap(sizes[1])?),
        Row::new(
            "100,000 series: longest seal with its flush, wall time",
            Unit::Seconds,
            large.longest_seal,
        ),
    ])
}

struct Ticks {
    flush_cpu: f64,
    seal_cpu: f64,
    longest_seal: f64,
}

impl Ticks {
    /// The API does not announce a seal, but its tick stands out by what it writes.
    fn of(costs: &[Cost]) -> Result<Self> {
        let flush_cpu = median(costs.iter().map(|cost| cost.cpu).collect());
        let mut seals = Vec::new();
        for hour in 1..=HOURS {
            let mut after = costs[hour * TICKS_PER_HOUR..][..TICKS_TO_SEAL].to_vec();
            after.sort_by(|a, b| b.written.total_cmp(&a.written));
            ensure!(
                after[0].written > 1.5 * after[TICKS_TO_SEAL / 2].written,
                "no seal was seen"
            );
            seals.push(after[0]);
        }
        Ok(Self {
            flush_cpu,
            seal_cpu: median(seals.iter().map(|seal| seal.cpu - flush_cpu).collect()),
            longest_seal: seals.iter().map(|seal| seal.wall).fold(0.0, f64::max),
        })
    }
}
