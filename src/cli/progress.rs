//! Shows how far a long command has come.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error that counts up to `total` bytes. It is hidden unless that is a terminal,
/// and clears itself when dropped.
pub(super) fn bytes(label: &'static str, total: u64) -> ProgressBar {
    let template = "{prefix} {wide_bar} {bytes}/{total_bytes}, {eta} left";
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total)
        .with_style(style)
        .with_prefix(label)
        .with_finish(ProgressFinish::AndClear)
}
