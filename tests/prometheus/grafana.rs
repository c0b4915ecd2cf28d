//! The Grafana dashboard's queries, against what Prometheus scrapes from the demo.

use serde_json::{Value, json};

use crate::now;
use crate::program::Server;
use crate::servers::{Database, eventually, reserved_address};

#[test]
fn every_query_of_the_dashboard_finds_something_in_the_demo() {
    let (folder, address) = (tempfile::tempdir().unwrap(), reserved_address());
    let server = Server::start(&folder.path().join("demo.redb"), &["--demo"]);
    let target = server.url.strip_prefix("http://").unwrap();
    let job = json!({"job_name": "stats", "scrape_interval": "2s", "static_configs": [{"targets": [target]}]});
    let prometheus = Database::prometheus(
        folder.path(),
        &address,
        &json!({"scrape_configs": [job]}).to_string(),
    );

    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/grafana.json"));
    let dashboard: Value = serde_json::from_slice(&file.unwrap()).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let targets = list(&dashboard["panels"])
        .into_iter()
        .flat_map(|panel| list(&panel["targets"]));
    let mut queries =
        Vec::from_iter(targets.map(|target| target["expr"].as_str().unwrap().to_owned()));
    let mut values = vec![("$__rate_interval".to_owned(), "4m".to_owned())];
    for variable in list(&dashboard["templating"]["list"])
        .iter()
        .filter(|it| it["type"] == "query")
    {
        let [name, all, query] =
            ["name", "allValue", "query"].map(|field| variable[field].as_str().unwrap());
        values.push((format!("${name}"), all.to_owned()));
        // `label_values` is Grafana's own function, and this finds the same values.
        let arguments = query
            .strip_prefix("label_values(")
            .unwrap()
            .strip_suffix(')')
            .unwrap();
        let (series, label) = arguments.rsplit_once(", ").unwrap();
        queries.push(format!(r#"{series} and on ({label}) {{{label}!=""}}"#));
    }
    assert!(queries.len() > 15);
    for query in queries {
        let query = values
            .iter()
            .fold(query, |query, (name, value)| query.replace(name, value));
        eventually(&query, || {
            prometheus
                .query(&query, now())
                .filter(|found| !found.is_empty())
        });
    }
}
