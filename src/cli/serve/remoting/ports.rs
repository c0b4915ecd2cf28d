//! A port for each node. A request does not say which broker it is for, so its port must.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{SocketAddr, TcpListener};

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use crate::model::MASTER;
use crate::rocketmq::responder::ServedNode;

/// The distances between the ports of brokers, and of a broker's slaves. A client's "VIP channel"
/// connects to a port less 2. With these steps that is never another node's port, whose figures the
/// client would mistake for the right ones.
const BROKER_STEP: u16 = 10;
const SLAVE_STEP: u16 = 3;

pub(super) struct Ports {
    first: SocketAddr,
    /// Whether the system chose the first port, in which case it chooses the others too.
    is_arbitrary: bool,
    opened: UnboundedSender<(ServedNode, TcpListener)>,
    known: Mutex<OpenedPorts>,
}

/// The nodes that have a port, and those whose failure to get one has been logged.
#[derive(Default)]
struct OpenedPorts {
    ports: HashMap<(u16, u64), u16>,
    failed: HashSet<(u16, u64)>,
}

impl Ports {
    pub fn new(
        first: SocketAddr,
        is_arbitrary: bool,
        opened: UnboundedSender<(ServedNode, TcpListener)>,
    ) -> Self {
        Self {
            first,
            is_arbitrary,
            opened,
            known: Mutex::default(),
        }
    }

    /// The node's port, which is opened now if it has none.
    pub fn of(&self, place: &ServedNode) -> Option<u16> {
        let id = (place.index, place.node);
        if id == (0, MASTER) {
            return Some(self.first.port());
        }
        let mut known = self.known.lock();
        if let Some(port) = known.ports.get(&id) {
            return Some(*port);
        }
        let (broker, node) = (&place.broker, place.node);
        match self.open(place) {
            Ok((listener, address)) => {
                tracing::info!("answering for node {node} of {broker} on {address}");
                self.opened.send((place.clone(), listener)).ok()?;
                known.ports.insert(id, address.port());
                Some(address.port())
            }
            Err(cause) => {
                if known.failed.insert(id) {
                    tracing::warn!(
                        "node {node} of {broker} is unlisted until a port opens: {cause}"
                    );
                }
                None
            }
        }
    }

    fn open(&self, place: &ServedNode) -> io::Result<(TcpListener, SocketAddr)> {
        let bind = |port| {
            let mut address = self.first;
            address.set_port(port);
            TcpListener::bind(address)
        };
        let usual = usual_port(self.first.port(), place).filter(|_| !self.is_arbitrary);
        let listener = bind(usual.unwrap_or(0)).or_else(|_| bind(0))?;
        let address = listener.local_addr()?;
        if let Some(usual) = usual.filter(|usual| *usual != address.port()) {
            tracing::warn!("port {usual} is taken, so {} gets {address}", place.broker);
        }
        Ok((listener, address))
    }
}

/// The port that a node gets if it is free. Neither a restart nor a node that comes later changes
/// that port.
pub(super) fn usual_port(first: u16, place: &ServedNode) -> Option<u16> {
    let slave = u16::try_from(place.node).ok()?.checked_mul(SLAVE_STEP);
    first
        .checked_add(place.index.checked_mul(BROKER_STEP)?)?
        .checked_add(slave.filter(|offset| *offset < BROKER_STEP)?)
}
