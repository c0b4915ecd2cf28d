//! The daily gets come from runtime counters, and lag from committed offsets.

use super::*;

async fn poll_with(rig: &mut Rig, gets: u64) {
    rig.master.process().gets = gets;
    rig.poll().await;
}

#[tokio::test]
async fn a_new_boot_time_counts_the_whole_new_counter_and_a_restart() {
    for (after_restart, expected) in [(30, 430), (1_500, 1_900)] {
        let mut rig = Rig::new(V4);
        poll_with(&mut rig, 1_000).await;
        poll_with(&mut rig, 1_400).await;
        assert_eq!(rig.node("broker-a", 0).restarts, 0);
        rig.master.restart(rig.now() * 1_000 + 1);
        poll_with(&mut rig, after_restart).await;
        assert_eq!(rig.totals(), (0, expected));
        rig.kill();
        rig.poll().await;
        assert_eq!(rig.totals(), (0, expected));
        assert_eq!(rig.node("broker-a", 0).restarts, 1);
    }
}

#[tokio::test]
async fn a_counter_that_dips_within_one_boot_counts_only_past_its_high_water_mark() {
    let mut rig = Rig::new(V5);
    for gets in [9_000, 0, 9_010] {
        poll_with(&mut rig, gets).await;
    }
    assert_eq!(rig.totals(), (0, 10));
    assert_eq!(rig.node("broker-a", 0).restarts, 0);
}

#[tokio::test]
async fn an_offset_past_the_end_of_one_queue_hides_no_lag_in_another() {
    let mut rig = Rig::watching(V4).await;
    rig.send("orders", 0, 3);
    rig.send("orders", 1, 9);
    rig.master.messages().commit("orders", "billing", 0, 20);
    rig.master.messages().commit("orders", "billing", 1, 2);
    rig.poll().await;
    assert_eq!(rig.series(GROUP_LAG)["orders@billing"].last, Some(7));
}
