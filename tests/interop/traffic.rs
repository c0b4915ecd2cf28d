//! A real producer and consumer, which `java/Traffic.java` runs. They outlive broker restarts.

use std::thread;
use std::time::{Duration, Instant};

use crate::process::{PATIENCE, Process};

pub struct Traffic {
    process: Process,
    broker: String,
}

impl Traffic {
    pub fn new(process: Process, broker: &str) -> Self {
        let broker = broker.to_owned();
        Self { process, broker }
    }

    /// Waits until the name server lists this many brokers.
    pub fn await_brokers(&mut self, count: u64) {
        let deadline = Instant::now() + PATIENCE;
        while self.ask("brokers") != count {
            assert!(Instant::now() < deadline, "never listed {count} brokers");
            thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn create(&mut self, topic: &str) {
        let queues = self.ask(&format!("create {} {topic}", self.broker));
        assert_eq!(queues, 4);
    }

    /// Sends messages one by one, and returns how many were acknowledged.
    pub fn send(&mut self, topic: &str, messages: u64) -> u64 {
        self.send_batches(topic, messages, 1)
    }

    /// Returns how many messages were acknowledged.
    pub fn send_batches(&mut self, topic: &str, batches: u64, messages_each: u64) -> u64 {
        self.ask(&format!("send {topic} {batches} {messages_each}"))
    }

    /// Reads all that the group has not, commits, and returns how many messages came.
    pub fn consume(&mut self, topic: &str, group: &str) -> u64 {
        self.ask(&format!("consume {topic} {group}"))
    }

    fn ask(&mut self, command: &str) -> u64 {
        self.process.write_line(command);
        self.process.after("done ").parse().unwrap()
    }
}
