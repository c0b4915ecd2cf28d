//! One alert from its start to its end, in the real Alertmanager.

use std::time::Duration;

use serde_json::json;

use crate::post;
use crate::program::Server;
use crate::servers::{Database, eventually, reserved_address, within};

/// Left to itself, Alertmanager would keep an alert for a day, so any earlier end was sent to it.
const ALERTMANAGER: &str = "
global: { resolve_timeout: 24h }
route: { receiver: nobody }
receivers: [{ name: nobody }]
";

const CONFIG: &str = r#"
dashboard_url = "https://stats.example.com"

[teams.payments]
groups = ["billing"]

[[rules]]
name = "long_lag"
stat = "GROUP_LAG"
above = 1000
severity = "critical"

[[receivers]]
kind = "alertmanager"
url = "http://ADDRESS"
"#;

#[test]
fn alertmanager_gets_an_alert_after_an_outage_and_is_told_of_its_end() {
    let (folder, address) = (tempfile::tempdir().unwrap(), reserved_address());
    let (folder, config) = (folder.path(), folder.path().join("brokerstats.toml"));
    std::fs::write(&config, CONFIG.replace("ADDRESS", &address)).unwrap();
    let flags = ["--config", config.to_str().unwrap()];
    let server = Server::start(&folder.join("stats.redb"), &flags);
    let send_lag = |value: u64| {
        let event =
            json!({"op": "gauge", "stat": "GROUP_LAG", "key": "orders@billing", "value": value});
        post(&server, [event]);
    };
    let await_receiver = |up: u8, waiting: u8| {
        let lines = [("up", up), ("waiting", waiting)].map(|(name, value)| {
            format!("\nbrokerstats_alert_receiver_{name}{{receiver=\"alertmanager\"}} {value}\n")
        });
        eventually(&lines.concat(), || {
            let text = server.get("/metrics").1;
            lines.iter().all(|it| text.contains(it)).then_some(())
        });
    };

    send_lag(5_000);
    await_receiver(0, 1);
    let alertmanager = Database::alertmanager(folder, &address, ALERTMANAGER);
    await_receiver(1, 0);

    let alerts = alertmanager.alerts().unwrap();
    let [alert] = alerts.as_slice() else {
        panic!("{alerts:?}");
    };
    let labels = json!({
        "alertname": "long_lag", "severity": "critical", "cluster": "DefaultCluster",
        "topic": "orders", "group": "billing", "team": "payments",
    });
    assert_eq!(alert["labels"], labels);
    assert_eq!(alert["status"]["state"], "active");
    assert_eq!(
        alert["annotations"]["summary"],
        "long_lag: GROUP_LAG of orders@billing is 5,000, above 1,000."
    );
    assert_eq!(
        alert["generatorURL"],
        "https://stats.example.com/?page=group&name=billing&cluster=DefaultCluster"
    );
    let date = |field: &str| alert[field].as_str().unwrap().split_once('T').unwrap().0;
    assert!(date("endsAt") > date("startsAt"), "{alert}");

    send_lag(0);
    within(Duration::from_secs(240), "the alert has ended", || {
        alertmanager.alerts()?.is_empty().then_some(())
    });
    // The store is asked only now, to show that Alertmanager did not lose the alert before its end.
    await_receiver(1, 0);
    let ours = server.json("/api/v1/alerts?from=-1h&match=long_lag");
    assert_eq!(ours["total"], 1);
    assert_eq!(ours["alerts"][0]["state"], "resolved");
}
