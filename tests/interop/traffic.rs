//! A real producer and consumer, which `java/Traffic.java` runs. They outlive broker restarts.

use crate::process::Process;
use crate::wait;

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
        wait::until(|| self.ask("brokers"), |listed| *listed == count);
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

    /// Reads and commits all that the group has not, which must be this many messages.
    pub fn consume(&mut self, topic: &str, group: &str, messages: u64) {
        // A broker acknowledges a message a moment before its queue shows it.
        let mut delivered = 0;
        let read = || {
            delivered += self.ask(&format!("consume {topic} {group}"));
            delivered
        };
        assert_eq!(wait::until(read, |total| *total >= messages), messages);
    }

    fn ask(&mut self, command: &str) -> u64 {
        self.process.write_line(command);
        self.process.after("done ").parse().unwrap()
    }
}
