//! Text: making what comes from jobs and guests safe to show, and reading what users write.

use std::fmt::{self, Write};

/// Shows text on one line, with anything that could steer a terminal escaped.
pub struct OneLine<'a>(pub &'a str);

/// Like [`OneLine`], but keeps line breaks and tabs.
pub struct Lines<'a>(pub &'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        escape(self.0, &[], f)
    }
}

impl fmt::Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        escape(self.0, &['\n', '\t'], f)
    }
}

fn escape(text: &str, keep: &[char], f: &mut fmt::Formatter) -> fmt::Result {
    text.chars().try_for_each(|c| {
        let reorders_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() || reorders_text) && !keep.contains(&c) {
            write!(f, "{}", c.escape_default())
        } else {
            f.write_char(c)
        }
    })
}

/// The start of `text`, with an ellipsis if it is longer than `max_bytes`.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}

/// `1 job`, `2 jobs`.
pub fn plural<N: fmt::Display>(count: N, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// How long before `now` a time was, roughly.
pub fn ago(time: jiff::Timestamp, now: jiff::Timestamp) -> String {
    format!("{} ago", roughly_in_seconds(now.duration_since(time).as_secs().max(0).cast_unsigned()))
}

pub fn roughly_in_seconds(seconds: u64) -> String {
    if seconds < 10 { format!("{seconds}s") } else { roughly(std::time::Duration::from_secs(seconds)) }
}

pub fn roughly(duration: std::time::Duration) -> String {
    match duration.as_secs() {
        0 if duration.as_millis() < 10 => format!("{:.2}ms", duration.as_secs_f64() * 1000.0),
        0 => format!("{}ms", duration.as_millis()),
        1..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Implements serde for a type by way of its `FromStr` and `Display`.
macro_rules! serde_as_text {
    ($type:ty, $expecting:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                use serde::de::Error;
                let text = String::deserialize(deserializer)
                    .map_err(|_| D::Error::custom(concat!("expected ", $expecting)))?;
                text.parse().map_err(D::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_and_forged_lines_stay_text() {
        assert_eq!(OneLine("a\n\x1b[2J\u{202e}é\\").to_string(), r"a\n\u{1b}[2J\u{202e}é\");
        assert_eq!(Lines("a\n\rb").to_string(), "a\n\\rb");
    }

    #[test]
    fn clipping_keeps_characters_whole() {
        assert_eq!(clip("aéb", 2), "a…");
        assert_eq!(clip("aéb", 4), "aéb");
    }
}
