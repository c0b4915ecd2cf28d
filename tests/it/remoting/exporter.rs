//! What rocketmq-exporter's parser demands of a runtime table.

use serde_json::Value;

use super::{Message, captured};

const INTEGERS: &str = "bootTimestamp brokerVersion commitLogMinOffset commitLogMaxOffset \
    dispatchBehindBytes dispatchMaxBuffer earliestMessageTimeStamp getMessageEntireTimeMax \
    putMessageEntireTimeMax pageCacheLockTimeMills putMessageSizeTotal putMessageTimesTotal \
    remainTransientStoreBufferNumbs startAcceptSendRequestTimeStamp";
const DECIMALS: &str = "commitLogDiskRatio consumeQueueDiskRatio putMessageAverageSize";
const RATES: &str = "putTps getFoundTps getMissTps getTotalTps getTransferedTps";
const BUCKETS: &str = "<=0ms 0~10ms 10~50ms 50~100ms 100~200ms 200~500ms 500ms~1s 1~2s 2~3s 3~4s \
    4~5s 5~10s 10s~";

fn is_integer(text: &str) -> bool {
    text.parse::<i64>().is_ok()
}

fn is_decimal(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_finite)
}

fn is_rate(text: &str) -> bool {
    text.split(' ').count() == 3 && text.split_whitespace().all(is_decimal)
}

fn is_size(text: &str) -> bool {
    let (number, unit) = text.split_once(' ').unwrap_or((text, "B"));
    is_decimal(number) && ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].contains(&unit)
}

fn is_capacity(text: &str) -> bool {
    let sizes = || {
        let inner = text.strip_prefix("Total : ")?.strip_suffix('.')?;
        inner.split_once(", Free : ")
    };
    sizes().is_some_and(|(total, free)| is_size(total) && is_size(free))
}

fn is_distribution(text: &str) -> bool {
    let labels = text.split_whitespace().map(|bucket| {
        let (label, count) = bucket.strip_prefix('[')?.split_once("]:")?;
        is_integer(count).then_some(label)
    });
    text == "null" || labels.eq(BUCKETS.split(' ').map(Some))
}

/// Those of the 40 mandatory keys that the body of a reply lacks, or has in the wrong format.
pub fn faults(body: &Value) -> Vec<String> {
    let mut integers = INTEGERS.to_owned();
    for moment in ["YesterdayMorning", "TodayMorning", "TodayNow"] {
        integers += &format!(" msgPutTotal{moment} msgGetTotal{moment}");
    }
    for pool in ["send", "pull", "query"] {
        for figure in ["Size", "Capacity", "HeadWaitTimeMills"] {
            integers += &format!(" {pool}ThreadPoolQueue{figure}");
        }
    }
    let rules = [
        (integers.as_str(), is_integer as fn(&str) -> bool),
        (DECIMALS, is_decimal),
        (RATES, is_rate),
        ("commitLogDirCapacity", is_capacity),
        ("remainHowManyDataToFlush", is_size),
        ("putMessageDistributeTime", is_distribution),
    ];
    let mut faults = Vec::new();
    for (keys, is_good) in rules {
        let is_faulty = |key: &&str| !body["table"][key].as_str().is_some_and(is_good);
        faults.extend(keys.split(' ').filter(is_faulty).map(str::to_owned));
    }
    faults
}

#[test]
fn the_rules_cover_forty_keys_and_pass_a_real_broker() {
    assert_eq!(faults(&Value::Null).len(), 40);
    for moment in ["frames", "fresh-boot"] {
        let reply = captured(&format!("4.9.8/{moment}/028-runtime-info.json.resp"));
        assert_eq!(faults(&Message::of(&reply).body), [""; 0]);
    }
}
