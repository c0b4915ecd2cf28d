//! The minute windows of a whole node, which show whether it has ticked.

use std::time::Duration;

use super::Context;
use super::index::all;
use super::readings::Lookup;
use crate::model::stats::{GET, PUT};
use crate::rocketmq::collector::request::{Answer, Order, Request};

pub struct Totals {
    /// The sum and the rate of the node's gets, and of its puts. They change at any tick near
    /// traffic.
    pub sums: Vec<(u64, f64)>,
    /// On the steady clock.
    pub arrival: Duration,
}

impl Totals {
    pub fn read(context: &Context<'_>, ask: &Lookup<'_>, order: Order) -> Answer<Self> {
        let cluster = &context.listing.cluster;
        let windows = all([GET.broker, PUT.broker].map(|stat| ask.window(stat, cluster, order)))?;
        let windows = windows.into_iter().map(Option::unwrap_or_default);
        Ok(Self {
            sums: windows.map(|it| (it.sum, it.rate)).collect(),
            arrival: ask.time_of(&Request::Window(PUT.broker, cluster.clone(), order)),
        })
    }

    pub fn gets(&self) -> u64 {
        self.sums.first().map_or(0, |(sum, _)| *sum)
    }
}
