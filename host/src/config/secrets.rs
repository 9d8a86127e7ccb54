//! Secrets: where they come from, and keeping them out of what is logged or stored.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::place::{NAME_THE_FILE, Place};

const MASK: &str = "[secret]";
/// Masking shorter pieces of a secret would mostly hit innocent text.
const SHORTEST_PIECE: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
}

/// By hand, since serde's own message would repeat a secret that was written in place of its source.
impl<'de> Deserialize<'de> for SecretSource {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let only = |key| value.as_table().filter(|table| table.len() == 1)?.get(key)?.as_str();
        let source =
            only("env").map(|name| Self::Env(name.into())).or(only("file").map(|path| Self::File(path.into())));
        source.ok_or_else(|| serde::de::Error::custom(r#"a secret is { env = "VARIABLE" } or { file = "PATH" }"#))
    }
}

impl SecretSource {
    pub(super) fn read(&self, is_confined: bool, locate: impl Fn(&Path) -> Place) -> Result<String> {
        match self {
            Self::Env(name) if is_confined => bail!("{name} is a variable, and {NAME_THE_FILE}"),
            Self::Env(name) => {
                std::env::var(name).ok().with_context(|| format!("the worker's environment has no {name}"))
            }
            Self::File(path) => Ok(locate(path).text()?.trim_end_matches(['\r', '\n']).to_owned()),
        }
    }
}

/// Hides a handler's secrets where it lets them slip. It cannot stop one that disguises them.
#[derive(Default)]
pub struct Mask {
    /// Longest first.
    forms: Vec<String>,
}

impl Mask {
    pub(super) fn new<'a>(secrets: impl Iterator<Item = &'a String>) -> Self {
        let mut forms = Vec::new();
        for secret in secrets.filter(|secret| !secret.is_empty()) {
            let in_json = serde_json::Value::from(secret.as_str()).to_string();
            let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            forms.extend([secret.clone(), in_json[1..in_json.len() - 1].to_owned(), in_url]);
            // Output is logged a line at a time.
            forms.extend(secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_PIECE).map(str::to_owned));
        }
        forms.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        forms.dedup();
        Self { forms }
    }

    /// Also hides the piece of a secret that is left at either end where `text` was cut to length.
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for form in &self.forms {
            if text.contains(form) {
                text = text.replace(form, MASK).into();
            }
        }
        for form in &self.forms {
            let mut lengths = (SHORTEST_PIECE..form.len()).rev();
            let whole = text.trim_end_matches(['…', char::REPLACEMENT_CHARACTER]);
            if let Some(rest) = lengths.clone().find_map(|length| whole.strip_suffix(form.get(..length)?)) {
                text = format!("{rest}{MASK}").into();
            }
            let whole = text.trim_start_matches(char::REPLACEMENT_CHARACTER);
            if let Some(rest) = lengths.find_map(|length| whole.strip_prefix(form.get(form.len() - length..)?)) {
                text = format!("{MASK}{rest}").into();
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_whole_escaped_cut_or_by_the_line() {
        let secrets = ["pass\"word/123".to_owned(), "first line\nsecond line".to_owned()];
        let mask = Mask::new(secrets.iter());
        for (text, masked) in [
            ("a pass\"word/123 b", "a [secret] b"),
            (r#"{"k":"pass\"word/123"}"#, r#"{"k":"[secret]"}"#),
            ("?k=pass%22word%2F123", "?k=[secret]"),
            ("cut at pass\"wor…", "cut at [secret]"),
            ("word/123 was cut", "[secret] was cut"),
            ("> second line", "> [secret]"),
            ("a password", "a password"),
        ] {
            assert_eq!(mask.apply(text), masked);
        }
    }
}
