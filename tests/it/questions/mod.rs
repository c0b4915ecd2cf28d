//! The operator's questions, through the library, the API and the commands.

mod calendar;
mod capacity;
mod changes;
mod groups;
mod keys;
mod lists;
mod site;
mod sources;
mod teams;
mod topics;
mod usage;
