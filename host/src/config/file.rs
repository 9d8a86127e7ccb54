//! Reads a TOML file, with errors that name the line and the fix.

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::Place;
use crate::text::{OneLine, nearest};

pub fn read<T: DeserializeOwned>(place: &Place) -> Result<T> {
    parse(&place.text()?).with_context(|| place.whole_path().display().to_string())
}

/// The line itself is not quoted, since it may hold a password.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let has_odd_space = text.lines().nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
        let hint = if has_odd_space { "; the line has a no-break space, so type its spaces again" } else { "" };
        anyhow!("line {line}: {}{hint}", OneLine(&explain(error.message())))
    })
}

fn explain(message: &str) -> String {
    if message.starts_with("unknown field") {
        // serde's message quotes the wrong key first, and then each right one.
        let mut quoted = message.split('`').skip(1).step_by(2);
        let wrong = quoted.next().unwrap_or_default();
        if wrong.ends_with("_per_key") && message.contains("`rate`") && !message.contains("`key`") {
            return format!("`{wrong}` is for the whole handler, so it goes at the top, not in a [class.…] table");
        }
        return match nearest(wrong, quoted) {
            Some(right) => format!("unknown key `{wrong}`; did you mean `{right}`?"),
            None => message.replacen("field", "key", 1),
        };
    }
    if message.contains("escape") || message.contains("unicode value") {
        return format!(r"{message}; put text with backslashes in single quotes, as in 'App\Jobs\SendEmail'");
    }
    if let Some(number) = message.strip_prefix("invalid value: integer ").and_then(|rest| rest.split(',').next()) {
        return format!("{number} is out of range; give a whole number from 1 to {}", u32::MAX);
    }
    ["a nonzero u32", "u32", "u64", "usize"].iter().fold(message.to_owned(), |message, type_name| {
        message.replace(&format!("expected {type_name}"), "expected a whole number, with no quotes")
    })
}
