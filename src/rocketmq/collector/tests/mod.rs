//! The collector against scripted brokers.
