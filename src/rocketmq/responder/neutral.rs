//! Stand-ins for the keys that rocketmq-exporter cannot do without: one that is missing loses it
//! all of the broker's runtime metrics. They are sent, and never stored.

use std::collections::BTreeMap;

const NO_RATE: &str = "0.0 0.0 0.0";
/// Before RocketMQ 5 and since. Each version of `mqadmin` reads only its own.
const TRANSFER_RATE: [&str; 2] = ["getTransferedTps", "getTransferredTps"];

/// The six daily totals are not here, because every table has them.
const NEUTRAL: &[(&str, &[&str])] = &[
    (
        "0",
        &[
            "bootTimestamp",
            "brokerVersion",
            "commitLogMaxOffset",
            "commitLogMinOffset",
            "dispatchBehindBytes",
            "dispatchMaxBuffer",
            "getMessageEntireTimeMax",
            "pageCacheLockTimeMills",
            "pullThreadPoolQueueCapacity",
            "pullThreadPoolQueueHeadWaitTimeMills",
            "pullThreadPoolQueueSize",
            "putMessageEntireTimeMax",
            "putMessageSizeTotal",
            "putMessageTimesTotal",
            "queryThreadPoolQueueCapacity",
            "queryThreadPoolQueueHeadWaitTimeMills",
            "queryThreadPoolQueueSize",
            "sendThreadPoolQueueCapacity",
            "sendThreadPoolQueueHeadWaitTimeMills",
            "sendThreadPoolQueueSize",
            "startAcceptSendRequestTimeStamp",
        ],
    ),
    (
        "0.0",
        &[
            "commitLogDiskRatio",
            "consumeQueueDiskRatio",
            "putMessageAverageSize",
        ],
    ),
    (
        NO_RATE,
        &["putTps", "getFoundTps", "getMissTps", "getTotalTps"],
    ),
    ("-1", &["earliestMessageTimeStamp"]),
    // What a broker without the pool reports. With 0, the pool would seem exhausted.
    ("2147483647", &["remainTransientStoreBufferNumbs"]),
    // The exporter makes this a label, and without it fails every scrape as a whole.
    ("unknown", &["brokerVersionDesc"]),
    ("0 B", &["remainHowManyDataToFlush"]),
    ("Total : 0 B, Free : 0 B.", &["commitLogDirCapacity"]),
    ("null", &["putMessageDistributeTime"]),
];

pub(super) fn complete(table: &mut BTreeMap<String, String>) {
    let rate = TRANSFER_RATE
        .iter()
        .find_map(|key| table.get(*key).cloned());
    let spellings = (rate.as_deref().unwrap_or(NO_RATE), &TRANSFER_RATE[..]);
    for (value, keys) in NEUTRAL.iter().copied().chain([spellings]) {
        for key in keys {
            (table.entry((*key).to_owned())).or_insert_with(|| value.to_owned());
        }
    }
}
