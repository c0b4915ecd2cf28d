//! The kinds of row, with the stats and the key that each feeds. This is the one fan-out: the
//! recorder, events, polls and the demo all follow these tables.

use super::{Row, Tally};
use crate::model::names::is_key_part;
use crate::model::stats::{self, GET, KeyShape, PUT};
use crate::model::{Kind, Point};

/// Says what a row's names are, and which series its tally feeds. The names of a `Counter` or a
/// `Gauge` are a stat and a key. Those of the others, the typed rows, are a topic and any group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Put,
    Get,
    Counter,
    DiskGet,
    SendBack,
    DeadLetter,
    Ack,
    Checkpoint,
    QueuePut,
    QueueGet,
    PutLatency,
    QueueGetLatency,
    GroupGetLatency,
    Gauge,
    BytesBehind,
    MillisBehind,
}

impl Shape {
    /// Whether it counts towards the daily totals.
    #[inline]
    pub(super) fn is_traffic(self) -> bool {
        matches!(self, Self::Put | Self::Get)
    }

    #[inline]
    pub(super) fn is_gauge(self) -> bool {
        matches!(self, Self::Gauge | Self::BytesBehind | Self::MillisBehind)
    }

    pub fn kind(self) -> Kind {
        if self.is_gauge() {
            Kind::Gauge
        } else {
            Kind::Counter
        }
    }

    /// `None` for a row that names its own stat.
    pub(super) fn feed(self) -> Option<Feed> {
        use KeyShape::*;
        use stats::*;
        let (amount, extra, key) = match self {
            Self::Counter | Self::Gauge => return None,
            Self::Put => (PUT.nums, Some(PUT.size), Topic),
            Self::Get => (GET.nums, Some(GET.size), TopicGroup),
            Self::DiskGet => (
                GROUP_GET_FROM_DISK_NUMS,
                Some(GROUP_GET_FROM_DISK_SIZE),
                TopicGroup,
            ),
            Self::SendBack => (SNDBCK_PUT_NUMS, None, TopicGroup),
            Self::DeadLetter => (SNDBCK2DLQ_TIMES, None, OwnerTopicGroupType),
            Self::Ack => (GROUP_ACK_NUMS, None, TopicGroup),
            Self::Checkpoint => (GROUP_CK_NUMS, None, TopicGroup),
            Self::QueuePut => (QUEUE_PUT_NUMS, Some(QUEUE_PUT_SIZE), TopicQueue),
            Self::QueueGet => (QUEUE_GET_NUMS, Some(QUEUE_GET_SIZE), TopicQueueGroup),
            Self::PutLatency => (TOPIC_PUT_LATENCY, None, QueueTopic),
            Self::QueueGetLatency => (GROUP_GET_LATENCY, None, QueueTopicGroup),
            Self::GroupGetLatency => (GROUP_GET_LATENCY, None, TopicGroup),
            Self::BytesBehind => (GROUP_GET_FALL_SIZE, None, QueueTopicGroup),
            Self::MillisBehind => (GROUP_GET_FALL_TIME, None, QueueTopicGroup),
        };
        Some(Feed { amount, extra, key })
    }
}

/// The stats that take a typed row's amount and its bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Feed {
    pub amount: &'static str,
    pub extra: Option<&'static str>,
    key: KeyShape,
}

impl Feed {
    /// `None` if the topic or the group could not be split out of the key again.
    pub fn key(&self, row: Row<'_>) -> Option<String> {
        let part = |name| is_key_part(name).then_some(name);
        let (topic, group, queue) = (part(row.first)?, part(row.second), row.queue);
        Some(match self.key {
            KeyShape::Topic => topic.to_owned(),
            KeyShape::TopicGroup => [topic, group?].join("@"),
            KeyShape::TopicQueue => format!("{topic}@{queue}"),
            KeyShape::TopicQueueGroup => format!("{topic}@{queue}@{}", group?),
            KeyShape::QueueTopic => format!("{queue}@{topic}"),
            KeyShape::QueueTopicGroup => format!("{queue}@{topic}@{}", group?),
            // Dead letters. Java prints the missing owner of an ordinary request as `null`.
            KeyShape::OwnerTopicGroupType => format!("null@{topic}@{}@SEND_BACK_TO_DLQ", group?),
            KeyShape::Cluster | KeyShape::Other => return None,
        })
    }
}

/// The part of a row's tally that one series gets.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Share {
    Amount,
    Bytes,
    /// These three are for a broker's totals, which count no calls.
    TotalAmount,
    TotalAmountUnlessSystem,
    TotalBytes,
}

impl Share {
    #[inline]
    pub fn of(self, tally: Tally, is_system: bool) -> Point {
        match self {
            Self::Amount => tally.amount_point(),
            Self::Bytes => tally.extra_point(),
            Self::TotalAmountUnlessSystem if is_system => Point::default(),
            Self::TotalAmount | Self::TotalAmountUnlessSystem => Point::new(tally.amount, 0),
            Self::TotalBytes => Point::new(tally.extra, 0),
        }
    }
}

impl Row<'_> {
    /// Visits the stat, key and share of every series that the row feeds. The key is `None` if the
    /// row's names cannot make one.
    pub fn each_series<E>(
        self,
        cluster: &str,
        mut visit: impl FnMut(&str, Option<&str>, Share) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(feed) = self.shape.feed() else {
            return visit(self.first, Some(self.second), Share::Amount);
        };
        let key = feed.key(self);
        visit(feed.amount, key.as_deref(), Share::Amount)?;
        if let Some(stat) = feed.extra {
            visit(stat, key.as_deref(), Share::Bytes)?;
        }
        let mut totals = Total::ALL.iter().filter(|total| total.shape == self.shape);
        totals.try_for_each(|total| visit(total.stat, Some(cluster), total.share))
    }
}

/// A stat that adds up all the rows of one shape. Its key is the cluster.
#[derive(Clone, Copy, Debug)]
pub(super) struct Total {
    pub shape: Shape,
    pub stat: &'static str,
    pub share: Share,
}

impl Total {
    pub const ALL: &[Self] = &[
        Self::new(Shape::Put, PUT.broker, Share::TotalAmount),
        Self::new(Shape::Put, PUT.counted, Share::TotalAmountUnlessSystem),
        Self::new(Shape::Get, GET.broker, Share::TotalAmount),
        Self::new(Shape::Get, GET.counted, Share::TotalAmountUnlessSystem),
        Self::new(Shape::Ack, stats::BROKER_ACK_NUMS, Share::TotalAmount),
        Self::new(Shape::Checkpoint, stats::BROKER_CK_NUMS, Share::TotalAmount),
        Self::new(
            Shape::DiskGet,
            stats::BROKER_GET_FROM_DISK_NUMS,
            Share::TotalAmount,
        ),
        Self::new(
            Shape::DiskGet,
            stats::BROKER_GET_FROM_DISK_SIZE,
            Share::TotalBytes,
        ),
    ];

    const fn new(shape: Shape, stat: &'static str, share: Share) -> Self {
        Self { shape, stat, share }
    }
}
