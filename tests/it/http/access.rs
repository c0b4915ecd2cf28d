use super::*;

#[tokio::test]
async fn a_mounted_service_answers_under_its_prefix_and_is_read_only() {
    let api = Api::new();
    api.post(PUT).await.json();
    let mounted = service(&api.store).token("secret").unwrap();
    let app = axum::Router::new().nest_service("/stats", mounted);
    let token = [("authorization", "Bearer secret")];
    let mut write = post(PUT, &token);
    *write.uri_mut() = "/stats/api/v1/events".parse().unwrap();
    for (request, status, words) in [
        (get("/stats/api/v1/baselines", &token), 200, r#""now":1"#),
        (get("/stats/api/v1/baselines", &[]), 401, "Bearer"),
        (get("/stats/health", &[]), 200, r#""status":"ok""#),
        (write, 404, "read-only"),
    ] {
        let response = app.clone().oneshot(request).await.unwrap();
        assert_eq!(response.status(), status);
        let body = response.into_body().collect().await.unwrap().to_bytes();
        assert!(String::from_utf8_lossy(&body).contains(words), "{body:?}");
    }
    assert_eq!(api.total().await, 1);
}

#[tokio::test]
async fn a_token_guards_everything_but_the_probes() {
    let api = Api::new();
    let guarded = api.service.clone().token("secret\n").unwrap();
    for wrong in ["Bearer secre", "Bearer secrets", "Basic secret", "secret"] {
        let reply = send(&guarded, post(PUT, &[("authorization", wrong)])).await;
        reply.assert_refused(401, "wrong");
        assert_eq!(reply.headers["www-authenticate"], "Bearer");
    }
    for (path, status) in [("/health", 200), ("/live", 200), ("/api/v1/stats", 401)] {
        assert_eq!(send(&guarded, get(path, &[])).await.status, status);
    }
    let right = post(PUT, &[("authorization", "bearer secret")]);
    send(&guarded, right).await.json();
    assert_eq!(api.total().await, 1);
    for unusable in ["", " \n", "two words", "pässword"] {
        assert!(api.service.clone().token(unusable).is_err());
    }
}

#[tokio::test]
async fn a_page_of_another_origin_cannot_write() {
    let api = Api::new();
    let host = ("host", "localhost:7810");
    for foreign in [
        ("origin", "http://other.example"),
        ("origin", "http://localhost:3000"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ] {
        let reply = send(&api.service, post(PUT, &[host, foreign])).await;
        reply.assert_refused(403, "origin");
    }
    let own = post(PUT, &[host, ("origin", "http://localhost:7810")]);
    send(&api.service, own).await.json();
    assert_eq!(api.total().await, 1);
}

#[tokio::test]
async fn a_closed_store_is_degraded_but_alive_and_takes_no_events() {
    let api = Api::new();
    api.store.close(Duration::from_secs(30)).unwrap();
    let health = send(&api.service, get("/health", &[])).await;
    assert_eq!(health.status, 503);
    assert!(health.text.contains("degraded") && health.text.contains("closed"));
    send(&api.service, get("/live", &[])).await.json();
    api.post(PUT).await.assert_refused(503, "closed");
}
