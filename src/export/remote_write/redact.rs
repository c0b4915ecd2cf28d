//! Keeps what was sent in confidence out of a receiver's words, which go to the log. Mimir names
//! the tenant in its errors, and a gateway may quote any header.

/// Shorter runs of letters and digits would match ordinary words, and give nothing away.
const SHORTEST_PART: usize = 4;

/// `text` with a `*` for each byte of a secret. Its length stays, so the caller can cut off an end
/// that may hold half a secret.
pub(super) fn redact(text: &[u8], secrets: &[&[u8]]) -> Vec<u8> {
    // A receiver may escape or split a value at its punctuation, so its parts are hidden as well.
    let parts = secrets
        .iter()
        .flat_map(|secret| secret.split(|byte| !byte.is_ascii_alphanumeric()))
        .filter(|part| part.len() >= SHORTEST_PART);
    let mut redacted = text.to_vec();
    for secret in parts
        .chain(secrets.iter().copied())
        .filter(|secret| !secret.is_empty())
    {
        for (start, window) in text.windows(secret.len()).enumerate() {
            if window.eq_ignore_ascii_case(secret) {
                redacted[start..start + secret.len()].fill(b'*');
            }
        }
    }
    redacted
}
