//! `serve --demo`: simulated traffic, in a file that holds nothing else.

mod incidents;
mod past;
#[cfg(test)]
mod tests;
mod traffic;

use std::net::SocketAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use self::incidents::{GROUP_GAUGES, GroupState, gauge_key};
use self::traffic::{Moment, STUCK_TOPIC};
use super::tasks::Tasks;
use crate::cli::terminal;
use crate::error::{Error, Result};
use crate::model::stats::LAG;
use crate::model::{Batch, BrokerName};
use crate::query::Query;
use crate::render::text;
use crate::storage::{Access, FileDisk, Found, Submission};
use crate::store::{Broker, Engine, Store};
use crate::time::{Calendar, HOUR, MINUTE};

const PULL_MESSAGES: u64 = 8;
/// How long the queue has been stuck when a new demo starts.
const STUCK_AT_FIRST: i64 = 47 * MINUTE;

#[derive(Debug)]
pub(super) struct Demo {
    pub db: PathBuf,
    /// The temporary folder, which is removed when this is dropped.
    temporary: Option<TempDir>,
}

impl Demo {
    /// Uses the file `named`, and refuses it if it holds real statistics. Without a name, uses a
    /// temporary file.
    pub fn new(named: Option<&Path>) -> Result<Self> {
        let Some(db) = named else {
            let folder = TempDir::with_prefix("brokerstats-demo-")
                .map_err(|cause| Error::io("make a temporary folder", cause))?;
            return Ok(Self {
                db: folder.path().join("demo.redb"),
                temporary: Some(folder),
            });
        };
        match Access::new(FileDisk::new(db))
            .look(|snapshot| Ok(snapshot.catalog.settings.simulated))?
        {
            Found::Store { answer: false, .. } => Err(holds_real_statistics(db)),
            _ => Ok(Self {
                db: db.to_owned(),
                temporary: None,
            }),
        }
    }

    /// Writes the past, and starts the task that goes on from there.
    pub fn start(&self, store: &Store, cluster: &str, tasks: &mut Tasks) -> Result<()> {
        let catalog = store.engine.catalog();
        // Another process may have created the file since it was looked at.
        if !catalog.settings.simulated {
            return Err(holds_real_statistics(&self.db));
        }
        terminal::say("simulating the last days…");
        if catalog.teams.list().is_empty() {
            store.set_teams(traffic::teams())?;
        }
        let scenario = Scenario::of(store, cluster)?;
        let brokers = past::fill(store, &scenario)?;
        for broker in &brokers {
            broker.set_runtime([
                ("brokerVersionDesc", "simulated"),
                ("sendThreadPoolQueueCapacity", "10000"),
            ]);
        }
        let engine = Arc::clone(&store.engine);
        tasks.spawn(|shutdown| async move {
            let mut seconds = tokio::time::interval(Duration::from_secs(1));
            let simulate = async {
                let mut noted_until = engine.clock.now();
                loop {
                    seconds.tick().await;
                    let now = engine.clock.now();
                    record_second(&brokers, scenario.moment(now));
                    // The clock may have jumped, as it does when a laptop wakes.
                    let elapsed = noted_until.max(now - HOUR)..now;
                    noted_until = now;
                    if let Err(error) = scenario.store_happenings(&engine, &elapsed) {
                        tracing::warn!("{error}");
                    }
                }
            };
            tokio::select! {
                () = simulate => {}
                () = shutdown.requested() => {}
            }
            Ok(())
        });
        Ok(())
    }

    pub fn suggest(&self, store: &Store, address: SocketAddr) {
        let deployed = incidents::last_deployment(store.engine.clock.now());
        let deployed = text::minute(store.engine.catalog().calendar.timestamp(deployed));
        let program = std::env::args_os()
            .next()
            .unwrap_or_else(|| "brokerstats".into());
        let program = text::shell_word(&program.to_string_lossy());
        let db = text::shell_word(&self.db.to_string_lossy());
        let fate = if self.temporary.is_some() {
            "and removes the file"
        } else {
            "and keeps the file"
        };
        terminal::say(format_args!(
            "
All traffic here is simulated. Open http://{address}/ in a browser, or try:

  export BROKERSTATS_DB={db}
  {program} status
  {program} groups
  {program} group refund-worker
  {program} topics
  {program} topic orders
  {program} unused --for 2d
  {program} usage --from -7d
  {program} timeline
  {program} explain --at '{deployed}'
  {program} capacity
  {program} top --compare previous

  curl 'http://{address}/api/v1/status'
  curl 'http://{address}/api/v1/history?stat=lag-seconds&team=payments&from=-1h&format=csv'

Ctrl-C stops the demo {fate}."
        ));
    }
}

fn holds_real_statistics(db: &Path) -> Error {
    Error::conflict(format!(
        "{} holds real statistics, and the demo would add simulated ones; leave --db out, or name a new file",
        db.display()
    ))
}

/// What the simulation depends on besides the time.
struct Scenario {
    cluster: String,
    calendar: Calendar,
    stuck_since: i64,
}

impl Scenario {
    /// A file from an earlier demo goes on with the queue that is stuck in it.
    fn of(store: &Store, cluster: &str) -> Result<Self> {
        let stuck = Query::new().prefix(format!("{STUCK_TOPIC}@"));
        let stored = store.reader().series(LAG.queue, &stuck)?;
        let now = store.engine.clock.now();
        Ok(Self {
            cluster: cluster.to_owned(),
            calendar: store.engine.catalog().calendar.clone(),
            stuck_since: match stored.series.first() {
                Some(series) => series.first_seen.unix_seconds(),
                None => now - now % MINUTE - STUCK_AT_FIRST,
            },
        })
    }

    fn moment(&self, unix: i64) -> Moment {
        Moment {
            unix,
            wall: unix + i64::from(self.calendar.zone().offset_at(unix)),
            stuck_for: unix - self.stuck_since,
        }
    }

    fn add_happenings(&self, seconds: &Range<i64>, batch: &mut Batch) -> Result<()> {
        for (broker, happening) in incidents::happenings(seconds) {
            batch
                .happenings
                .push((BrokerName::new(&self.cluster, broker)?, happening));
        }
        Ok(())
    }

    fn store_happenings(&self, engine: &Engine, seconds: &Range<i64>) -> Result<()> {
        let mut submission = Submission::default();
        self.add_happenings(seconds, &mut submission.batch)?;
        if submission.batch.has_data() {
            tokio::task::block_in_place(|| engine.submit(submission))?;
        }
        Ok(())
    }
}

/// Makes the calls that the brokers would make in one second.
fn record_second(brokers: &[Broker], at: Moment) {
    for (index, broker) in brokers.iter().enumerate() {
        broker.set_runtime([("sendThreadPoolQueueSize", traffic::waiting_sends(index, at))]);
        broker.set_runtime(incidents::disk_values(index, at));
        for stream in traffic::streams(index) {
            let (topic, messages) = (stream.topic, stream.put(at, 1));
            for (sent, call) in calls(messages, topic.batch).zip(0..) {
                broker.put(topic.name, sent, sent * topic.message_bytes);
                broker.put_time(stream.put_time(at, call));
            }
            if let Some((failed, group)) = stream.retries_of() {
                (0..messages).for_each(|_| broker.send_back(failed, group));
            }
            for (place, group) in topic.groups.iter().enumerate() {
                let (group, state) = (group.name(), GroupState::of(stream, place, at));
                for pulled in calls(state.delivered(messages, at), PULL_MESSAGES) {
                    broker.get(topic.name, group, pulled, pulled * topic.message_bytes);
                }
                for (stat, reading) in GROUP_GAUGES.into_iter().zip(state.readings()) {
                    if let Some(value) = reading {
                        broker.gauge(stat, &gauge_key(stat, topic.name, group), value);
                    }
                }
            }
        }
    }
}

/// The sizes of the calls that carry `messages`, at most `size` at a time.
fn calls(messages: u64, size: u64) -> impl Iterator<Item = u64> {
    (0..messages)
        .step_by(size as usize)
        .map(move |done| size.min(messages - done))
}
