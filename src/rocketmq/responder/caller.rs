//! The two kinds of tool, which get different answers to the same request.

/// Who is asking. The protocol cannot say that a figure is unknown, so what to do with such a
/// figure depends on what the tool does with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    /// rocketmq-exporter publishes each answer as the state of now, so it gets
    /// [only what is current](super::current).
    Exporter,
    /// `mqadmin` is also used to look back, so it gets whatever the store has.
    Other,
}

impl Caller {
    pub(super) fn is_exporter(self) -> bool {
        self == Self::Exporter
    }
}
