//! Turns what a broker's nodes reported into one batch, and moves the position to match it.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::books::Books;
use super::discovery::Addresses;
use super::gets::{self, Counter};
use super::poll::{MasterOffsets, Report};
use super::position::{self, Position, Row};
use super::puts::Plan;
use super::timeline::Moment;
use crate::error::Result;
use crate::model::stats::RUNTIME;
use crate::model::{Node, NodeState, Reading, RuntimeTable, runtime};

#[derive(Debug)]
pub(super) struct Findings {
    pub collected_by: String,
    pub moment: Moment,
    pub listed: Addresses,
    /// By broker id. A listed node has none while it is being spared.
    pub reports: BTreeMap<u64, Report>,
}

/// The position is right only once the batch has been committed.
pub(super) fn account(
    position: &mut Position,
    findings: &Findings,
    books: &mut Books<'_>,
) -> Result<()> {
    let Findings {
        moment,
        listed,
        reports,
        ..
    } = findings;
    let (head, nodes) = (position.head.clone(), position.nodes.clone());
    for (id, address) in listed {
        if let Some(report) = reports.get(id) {
            let node = account_node(position, (*id, address), report, findings, books)?;
            position.nodes.insert(*id, node);
        }
    }
    gets::forget_processes(position, listed, moment.now_ms, books)?;
    for (id, node) in &mut position.nodes {
        if !listed.contains_key(id) {
            node.state = NodeState::Gone;
            node.reason = Some("the name servers no longer list it".to_owned());
        }
        if nodes.get(id) != Some(node) {
            books
                .write
                .batch
                .nodes
                .insert((books.broker.clone(), *id), node.clone());
        }
    }
    if reports.values().any(|report| !report.is_empty()) {
        position.head.first_ms.get_or_insert(moment.now_ms);
    }
    if !listed.is_empty() {
        position
            .head
            .collected_by
            .clone_from(&findings.collected_by);
    }
    if position.head != head {
        position::write(
            &mut books.write.batch,
            books.broker,
            (Row::Head, ""),
            Some(&position.head),
        )?;
    }
    Ok(())
}

fn account_node(
    position: &mut Position,
    (id, address): (u64, &str),
    report: &Report,
    Findings { moment, listed, .. }: &Findings,
    books: &mut Books<'_>,
) -> Result<Node> {
    let at_ms = moment.now_ms;
    let mut node = position.nodes.get(&id).cloned().unwrap_or_default();
    address.clone_into(&mut node.address);
    let mut earliest_ms = None;
    if let Ok(values) = &report.runtime {
        let (boot_ms, gets) = (
            number(values, "bootTimestamp"),
            number(values, "msgGetTotalTodayNow"),
        );
        let counter = Counter {
            node: id,
            address,
            boot_ms,
            gets,
        };
        let is_new = gets::account_counter(position, counter, listed, moment, books)?;
        node.restarts = node
            .restarts
            .saturating_add((is_new && node.boot_ms.is_some()).into());
        node.boot_ms = boot_ms.or(node.boot_ms);
        node.version = values.get("brokerVersionDesc").cloned().or(node.version);
        earliest_ms = number(values, "earliestMessageTimeStamp").filter(|ms| *ms > 0);
        for (key, value) in runtime::gauges(values, id) {
            books.read(RUNTIME, &key, Reading { value, at_ms })?;
        }
        let table = RuntimeTable {
            at_ms,
            values: values.clone(),
        };
        books
            .write
            .batch
            .runtimes
            .insert((books.broker.clone(), id), table);
    }
    if let Some(Ok(MasterOffsets { groups, topics, .. })) = &report.offsets {
        if let Ok(topics) = topics {
            Plan::new(position, moment).account(
                position,
                topics,
                (earliest_ms, node.boot_ms),
                books,
            )?;
        }
        if let Ok(groups) = groups {
            gets::account_groups(position, groups, moment, books)?;
        }
        if let (Ok(groups), Ok(topics)) = (groups, topics) {
            gets::read_lags(groups, topics, at_ms, books)?;
        }
    }
    (node.state, node.reason, node.last_poll_ms) = match report.failure() {
        Some(failure) => (failure.state(), Some(failure.reason), node.last_poll_ms),
        None => (NodeState::Ok, None, Some(at_ms)),
    };
    Ok(node)
}

pub(super) fn number<T: FromStr>(values: &BTreeMap<String, String>, key: &str) -> Option<T> {
    values.get(key)?.trim().parse().ok()
}
