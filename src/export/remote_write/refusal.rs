//! Why a receiver will not take some samples. The protocol has no codes for this and receivers
//! disagree on the status, so their words are the best guide.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// A sample is older than the receiver takes for any series.
    TooOld,
    /// A sample is no newer than one that its own series already has.
    OutOfOrder,
    TooLarge,
    Other,
}

/// These leave no doubt, even under a status that asks for a retry: Prometheus before 2.50 and
/// older versions of M3 say them with a 500.
const CERTAIN: [(&str, Refusal); 5] = [
    ("too old sample", Refusal::TooOld),
    ("timestamp too old", Refusal::TooOld),
    ("too far in the past", Refusal::TooOld),
    ("out of order sample", Refusal::OutOfOrder),
    ("duplicate sample", Refusal::OutOfOrder),
];

/// A server's own fault could be worded like these, so they count only where it blames the request.
const LIKELY: [(&str, Refusal); 5] = [
    ("too old", Refusal::TooOld),
    ("out of bounds", Refusal::TooOld),
    ("too far in past", Refusal::TooOld),
    ("out of order", Refusal::OutOfOrder),
    ("duplicate", Refusal::OutOfOrder),
];

impl Refusal {
    /// The reason for a 4xx.
    pub fn of_client_error(status: u16, words: &[u8]) -> Self {
        if status == 413 {
            return Self::TooLarge;
        }
        let found = find(CERTAIN.iter().chain(&LIKELY), words);
        found.unwrap_or(Self::Other)
    }

    /// The reason for a 5xx, if it lies with the samples.
    pub fn of_server_error(words: &[u8]) -> Option<Self> {
        find(CERTAIN.iter(), words)
    }
}

/// Age comes first, since an answer that is about age may mention the order as well.
fn find<'a>(
    phrases: impl Iterator<Item = &'a (&'a str, Refusal)>,
    words: &[u8],
) -> Option<Refusal> {
    let words = String::from_utf8_lossy(words)
        .to_lowercase()
        .replace(['-', '_'], " ");
    phrases
        .filter(|(phrase, _)| words.contains(phrase))
        .map(|(_, refusal)| *refusal)
        .min_by_key(|refusal| *refusal != Refusal::TooOld)
}
