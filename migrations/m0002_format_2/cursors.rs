//! Adds fields to the collector's cursors, for the evidence that offsets are checked against.
//!
//! Format 1 has none of that evidence, so the first poll after the migration asks the broker when
//! each new message was stored.

use redb::WriteTransaction;

use super::paging::each_row;
use crate::error::Result;
use crate::storage::record::{decode, encode};
use crate::storage::tables::{RowsMut, Table, Tables};

const OWNER: &[u8] = b"collect\0";

const HEAD: u8 = 0;
const PROCESS: u8 = 1;
const TOPIC: u8 = 2;
const GROUP: u8 = 3;

type Time = Option<i64>;
/// Each queue's id and offset, and when it vanished.
type OldQueues = Vec<(u32, u64, Time)>;

pub(super) fn apply(transaction: &WriteTransaction) -> Result<()> {
    each_row(transaction, Table::Cursors, OWNER, |key, payload| {
        let mut parts = key.splitn(4, |byte| *byte == 0).skip(1);
        let (Some(cluster), Some(name), Some([kind, ..])) =
            (parts.next(), parts.next(), parts.next())
        else {
            return Ok(());
        };
        let rewritten = match *kind {
            HEAD => {
                let names = [cluster, name].map(String::from_utf8_lossy);
                let names = [&*names[0], &*names[1]];
                head(payload, names, master_of(transaction, names)?)
            }
            PROCESS => process(payload),
            TOPIC => topic(payload),
            GROUP => group(payload),
            _ => return Ok(()),
        };
        let mut rows = RowsMut::open(transaction, Table::Cursors)?;
        match rewritten {
            Ok(Some(payload)) => rows.put(key, &payload),
            Ok(None) => rows.remove(key),
            // A cursor that cannot be decoded was unreadable in format 1 too, and is left as it is.
            Err(_) => Ok(()),
        }
    })
}

fn head(
    payload: &[u8],
    [cluster, name]: [&str; 2],
    master: Option<(String, Time)>,
) -> Result<Option<Vec<u8>>> {
    let (collected_by, first_ms, topics_ms, groups_ms): (String, Time, Time, Time) =
        decode(payload)?;
    let (all_topics_ms, topics_version, explained_puts) = (topics_ms, None::<&str>, u64::MAX);
    let unindexed_since_ms: Time = None;
    let times = (first_ms, topics_ms, groups_ms, all_topics_ms);
    let master = master.filter(|_| topics_ms.is_some());
    encode(&(
        collected_by,
        cluster,
        name,
        times,
        master,
        topics_version,
        explained_puts,
        unindexed_since_ms,
    ))
    .map(Some)
}

fn process(payload: &[u8]) -> Result<Option<Vec<u8>>> {
    let (boot_ms, gets, read_ms): (Time, u64, i64) = decode(payload)?;
    let (risen_ms, windows) = (read_ms, None::<()>);
    encode(&(boot_ms, gets, read_ms, risen_ms, windows)).map(Some)
}

fn topic(payload: &[u8]) -> Result<Option<Vec<u8>>> {
    let (behind, queues): (Option<(i64, bool)>, OldQueues) = decode(payload)?;
    let queues = queues.into_iter().map(|(id, offset, vanished_ms)| {
        let (newest_ms, held): (Time, _) = (None, vanished_ms.is_none().then_some((0_u64, offset)));
        (id, offset, newest_ms, held, vanished_ms)
    });
    encode(&(behind, Vec::from_iter(queues))).map(Some)
}

fn group(payload: &[u8]) -> Result<Option<Vec<u8>>> {
    let listed = decode::<OldQueues>(payload)?
        .into_iter()
        .filter(|(.., vanished_ms)| vanished_ms.is_none());
    let offsets = Vec::from_iter(listed.map(|(id, offset, _)| (id, offset)));
    (!offsets.is_empty()).then(|| encode(&offsets)).transpose()
}

/// The address and the boot time of a broker's node 0, unless their rows are damaged.
fn master_of(transaction: &WriteTransaction, names: [&str; 2]) -> Result<Option<(String, Time)>> {
    type Node = (String, Option<String>, u32, Option<String>, Time, u64, Time);
    let mut master = None;
    each_row(transaction, Table::Brokers, &[], |id, payload| {
        let broker = decode::<(String, String, Vec<String>)>(payload);
        if broker.is_ok_and(|(cluster, name, _)| [&*cluster, &*name] == names) {
            let nodes = transaction.rows(Table::Nodes)?;
            let node = nodes.record::<Node>(&[id, &[0; 8]].concat()).ok().flatten();
            master = node.map(|(address, .., boot_ms)| (address, boot_ms));
        }
        Ok(())
    })?;
    Ok(master)
}
