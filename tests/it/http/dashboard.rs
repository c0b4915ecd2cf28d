//! How the dashboard's files are served. tests/browser drives the page itself.

use super::*;

#[tokio::test]
async fn every_asset_is_served_without_a_token_and_under_the_policy() {
    let guarded = Api::new().service.token("secret").unwrap();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/http/dashboard/assets");
    for entry in std::fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_name().unwrap().to_str().unwrap();
        let (path, media_type) = match file.extension().unwrap().to_str().unwrap() {
            "html" => ("/".to_owned(), "text/html"),
            "css" => (format!("/dashboard/{name}"), "text/css"),
            "js" => (format!("/dashboard/{name}"), "text/javascript"),
            _ => continue,
        };
        let reply = send(&guarded, get(&path, &[])).await;
        assert_eq!(reply.status, 200, "{path}");
        assert_eq!(reply.text, std::fs::read_to_string(&file).unwrap());
        let header = |name| reply.headers[name].to_str().unwrap();
        assert_eq!(
            header("content-type"),
            format!("{media_type}; charset=utf-8")
        );
        assert!(header("content-security-policy").starts_with("default-src 'none';"));
    }
}

#[tokio::test]
async fn only_the_files_themselves_are_open() {
    let guarded = Api::new().service.token("secret").unwrap();
    for path in ["/dashboard/", "/dashboard/../api/v1/stats", "/api/v1/info"] {
        send(&guarded, get(path, &[]))
            .await
            .assert_refused(401, "token");
    }
}

#[tokio::test]
async fn a_mounted_service_has_the_page_with_and_without_the_slash() {
    let api = Api::new();
    let app = axum::Router::new().nest_service("/stats", service(&api.store));
    for path in ["/stats", "/stats/", "/stats?range=week"] {
        let response = app.clone().oneshot(get(path, &[])).await.unwrap();
        assert_eq!(
            response.headers()["content-type"],
            "text/html; charset=utf-8"
        );
    }
}
