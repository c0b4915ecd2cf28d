//! Neutral values for the runtime keys that rocketmq-exporter requires. If one key is missing, the
//! exporter drops all of the broker's runtime metrics. These values are sent, and never stored.

use std::collections::BTreeMap;

const NO_RATE: &str = "0.0 0.0 0.0";
/// One key, as spelt before RocketMQ 5 and since. Each version of `mqadmin` reads only its own
/// spelling.
const TRANSFER_RATE: [&str; 2] = ["getTransferedTps", "getTransferredTps"];

/// Each value, and the keys that get it. The six daily totals are absent because every table has
/// them.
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
    // The exporter makes this key a label, and without the key every scrape of the exporter fails.
    ("unknown", &["brokerVersionDesc"]),
    ("0 B", &["remainHowManyDataToFlush"]),
    ("Total : 0 B, Free : 0 B.", &["commitLogDirCapacity"]),
    ("null", &["putMessageDistributeTime"]),
];

/// Adds the required keys that `table` lacks.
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
