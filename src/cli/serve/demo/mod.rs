//! `serve --demo`: simulated traffic, in a file that holds nothing else.

mod past;
mod traffic;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use self::traffic::{BROKERS, Moment};
use super::tasks::Tasks;
use crate::cli::terminal;
use crate::error::{Error, Result};
use crate::model::stats::GROUP_LAG;
use crate::render::text;
use crate::storage::{Access, FileDisk, Found};
use crate::store::{Broker, BrokerOptions, Store};
use crate::time::Calendar;

const PULL_MESSAGES: u64 = 8;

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
        past::fill(store, cluster)?;
        let brokers =
            BROKERS.map(|name| store.broker_with(name, BrokerOptions::new().cluster(cluster)));
        let brokers = brokers.into_iter().collect::<Result<Vec<_>>>()?;
        for broker in &brokers {
            broker.set_runtime([
                ("brokerVersionDesc", "simulated"),
                ("sendThreadPoolQueueCapacity", "10000"),
            ]);
        }
        let clock = store.engine.clock.clone();
        tasks.spawn(|shutdown| async move {
            let mut seconds = tokio::time::interval(Duration::from_secs(1));
            let simulate = async {
                loop {
                    seconds.tick().await;
                    record_second(&brokers, moment(&catalog.calendar, clock.now()));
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

    pub fn suggest(&self, address: SocketAddr) {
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

  curl 'http://{address}/api/v1/baselines'
  curl 'http://{address}/api/v1/top?stat=TOPIC_PUT_NUMS&compare=7d'
  curl 'http://{address}/api/v1/history?stat=GROUP_LAG&key=orders@billing&from=-1h&format=csv'

  export BROKERSTATS_DB={db}
  {program} daily
  {program} top TOPIC_PUT_NUMS --compare 1d
  {program} history TOPIC_PUT_NUMS orders --from -12h --step hour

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

fn moment(calendar: &Calendar, unix: i64) -> Moment {
    Moment {
        unix,
        wall: unix + i64::from(calendar.zone().offset_at(unix)),
    }
}

/// Makes the calls that the brokers would make in one second.
fn record_second(brokers: &[Broker], at: Moment) {
    for (index, broker) in brokers.iter().enumerate() {
        broker.set_runtime([("sendThreadPoolQueueSize", traffic::waiting_sends(index, at))]);
        for stream in traffic::streams(index) {
            let (topic, messages) = (stream.topic, stream.put(at, 1));
            let calls = |size: u64| {
                (0..messages)
                    .step_by(size as usize)
                    .map(move |done| size.min(messages - done))
            };
            for (sent, call) in calls(topic.batch).zip(0..) {
                broker.put(topic.name, sent, sent * topic.message_bytes);
                broker.put_time(stream.put_time(at, call));
            }
            for (place, group) in topic.groups.iter().enumerate() {
                for pulled in calls(PULL_MESSAGES) {
                    broker.get(topic.name, group, pulled, pulled * topic.message_bytes);
                }
                broker.gauge(
                    GROUP_LAG,
                    &format!("{}@{group}", topic.name),
                    stream.lag(place, at),
                );
            }
        }
    }
}
