//! The runtime table, as text and as gauges.

use super::*;
use crate::model::runtime::DAILY_KEYS;
use crate::model::stats::RUNTIME;

#[tokio::test]
async fn the_table_is_the_brokers_but_for_six_daily_totals_that_survive_its_restart() {
    let mut rig = Rig::watching(V4).await;
    rig.poll_at(MONDAY + DAY - 15).await;
    for (puts, gets) in [(700, 70), (300, 100)] {
        rig.send("orders", 0, puts);
        rig.master.process().gets = gets;
        rig.poll().await;
    }
    rig.master.restart(rig.now() * 1_000);
    rig.poll().await;
    let table = rig.reader().runtime(&Query::new()).unwrap().table;
    let totals = DAILY_KEYS.map(|key| table[key].as_str());
    assert_eq!(totals, ["0", "700", "1000", "0", "70", "100"]);
    assert_eq!(table["brokerVersionDesc"], "V4_9_8");
    assert_eq!(table["remainHowManyDataToFlush"], "1.5 KiB");
}

#[tokio::test]
async fn a_bad_runtime_key_is_absent_and_spoils_nothing_else() {
    let mut rig = Rig::new(V5);
    rig.master.process().runtime.extend([
        ("sendThreadPoolQueueSize", None),
        ("brokerVersion", None),
        ("getTransferredTps", None),
        ("getTransferedTps", Some("2.5 4.7 1.9")),
        ("commitLogDiskRatio", Some("NaN")),
        ("putTps", Some("1,5\u{fffd}")),
    ]);
    rig.round().await;
    rig.send("orders", 0, 40);
    rig.master.process().gets = 30;
    rig.poll().await;
    assert_eq!(rig.totals(), (40, 30));
    let gauges = rig.series(RUNTIME);
    let gauges = gauges
        .values()
        .map(|gauge| (&*gauge.key, gauge.last.unwrap()));
    let expected = [
        ("dispatchBehindBytes", 512),
        ("getTransferredTps_milli", 2_500),
        ("putLatency99_milli", 990),
        ("remainHowManyDataToFlush", 1_536),
    ];
    assert_eq!(Vec::from_iter(gauges), expected);
}

#[tokio::test]
async fn a_bad_counter_or_boot_time_stops_no_puts_and_is_not_taken_for_a_restart() {
    let mut rig = Rig::new(V4);
    rig.master.process().gets = 1_000;
    rig.round().await;
    let mut sent = 0;
    for key in ["msgGetTotalTodayNow", "bootTimestamp"] {
        for value in [None, Some("NaN"), Some("12x")] {
            rig.master.process().runtime = [(key, value)].into();
            rig.master.process().gets += 10;
            rig.send("orders", 0, 1);
            sent += 1;
            rig.poll().await;
            assert_eq!(rig.puts(), sent, "{key}: {value:?}");
        }
    }
    rig.master.process().runtime.clear();
    rig.poll().await;
    assert_eq!(rig.totals(), (6, 60));
    assert_eq!(rig.node("broker-a", 0).restarts, 0);
}

#[tokio::test]
async fn an_oversized_table_is_refused_by_name_and_stops_no_puts() {
    let mut rig = Rig::watching(V5).await;
    let text: &str = "x".repeat(900_000).leak();
    rig.master.process().runtime = ["a", "b", "c"].map(|key| (key, Some(text))).into();
    rig.send("orders", 0, 3);
    rig.poll().await;
    assert_eq!(rig.puts(), 3);
    let reason = rig.node("broker-a", 0).reason.unwrap();
    assert!(reason.contains("limit of 524288 bytes"), "{reason}");
}
