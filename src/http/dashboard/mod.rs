//! The dashboard: static files that read the same API as any other client.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::routing::get;

/// The page may load and ask only its own origin, and may not turn text into markup. The hash is
/// that of the one inline script in index.html.
const POLICY: &str = "default-src 'none'; \
    script-src 'self' 'sha256-usdJUWdO94d7aDjIwGUIaJsqGBNV0RNtF5gG8pVfOuU='; \
    style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'self'; require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

macro_rules! asset {
    ($name:literal) => {
        asset!($name, "text/javascript; charset=utf-8")
    };
    ($name:literal, $media_type:literal) => {
        File {
            path: concat!("/dashboard/", $name),
            media_type: $media_type,
            text: include_str!(concat!("assets/", $name)),
        }
    };
}

static FILES: &[File] = &[
    File {
        path: "/",
        ..asset!("index.html", "text/html; charset=utf-8")
    },
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("api.js"),
    asset!("chart.js"),
    asset!("controls.js"),
    asset!("dom.js"),
    asset!("format.js"),
    asset!("health.js"),
    asset!("keys.js"),
    asset!("main.js"),
    asset!("range.js"),
    asset!("series.js"),
    asset!("state.js"),
    asset!("time.js"),
    asset!("today.js"),
    asset!("traffic.js"),
];

/// Whether `path` is one of the files. They hold no data, and must load before a token is typed.
pub(super) fn serves(path: &str) -> bool {
    FILES.iter().any(|file| file.path == path)
}

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, file| {
        let headers = [
            (CONTENT_TYPE, file.media_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (REFERRER_POLICY, "no-referrer"),
        ];
        router.route(file.path, get((headers, file.text)))
    })
}
