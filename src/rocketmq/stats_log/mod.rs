//! Imports RocketMQ's stats.log.
