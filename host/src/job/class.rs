//! Job classes, and the patterns that match them.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

const MAX_CLASS_BYTES: usize = 512;

/// PHP names one class both `\App\X` and `App\X`.
pub fn normal_class(class: &str) -> &str {
    class.trim_start_matches('\\')
}

pub fn check_class(class: &str) -> Result<()> {
    ensure!(!normal_class(class).is_empty(), "the job class is empty");
    ensure!(class.len() <= MAX_CLASS_BYTES, "the job class is longer than {MAX_CLASS_BYTES} bytes");
    ensure!(
        !class.contains(char::is_control),
        "the job class {class:?} has a control character; in JSON, write each backslash twice, \
         and in TOML use single quotes"
    );
    Ok(())
}

/// A name, or with a trailing `*`, every name that starts the same way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn prefix(&self) -> Option<&str> {
        self.0.strip_suffix('*')
    }

    pub fn matches(&self, name: &str) -> bool {
        self.prefix().map_or(self.0 == name, |prefix| name.starts_with(prefix))
    }

    /// With `{name}` filled in.
    pub fn for_handler(&self, name: &str) -> Self {
        Self(self.0.replace("{name}", name))
    }

    /// Whether this matches everything that `other` does.
    pub fn covers(&self, other: &Pattern) -> bool {
        match (self.prefix(), other.prefix()) {
            (Some(prefix), Some(other)) => other.starts_with(prefix),
            (None, Some(_)) => false,
            (_, None) => self.matches(&other.0),
        }
    }

    /// Of two patterns that match a name, the one with the higher rank wins.
    pub fn rank(&self) -> usize {
        self.prefix().map_or(usize::MAX, str::len)
    }
}

impl FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        check_class(text)?;
        let pattern = Self(normal_class(text).to_owned());
        ensure!(
            !pattern.prefix().unwrap_or(text).contains('*'),
            "`{text}` has a `*` before its end; a `*` may only come last, to match a prefix"
        );
        Ok(pattern)
    }
}

impl TryFrom<String> for Pattern {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Finds the value for a class: an exact match, or else the longest prefix.
#[derive(Clone, Debug)]
pub struct Routes<T> {
    exact: HashMap<String, T>,
    prefixes: HashMap<String, T>,
    /// Of the prefixes, longest first, so a look-up costs the same for ten prefixes or ten thousand.
    lengths: Vec<usize>,
}

impl<T> Routes<T> {
    pub fn get(&self, class: &str) -> Option<&T> {
        self.exact
            .get(class)
            .or_else(|| self.lengths.iter().find_map(|&length| self.prefixes.get(class.get(..length)?)))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.exact.values().chain(self.prefixes.values())
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.exact.values_mut().chain(self.prefixes.values_mut())
    }
}

impl<T> Default for Routes<T> {
    fn default() -> Self {
        Self { exact: HashMap::new(), prefixes: HashMap::new(), lengths: Vec::new() }
    }
}

impl<'a, T> FromIterator<(&'a Pattern, T)> for Routes<T> {
    fn from_iter<I: IntoIterator<Item = (&'a Pattern, T)>>(items: I) -> Self {
        let mut routes = Self::default();
        for (pattern, value) in items {
            match pattern.prefix() {
                Some(prefix) => routes.prefixes.insert(prefix.to_owned(), value),
                None => routes.exact.insert(pattern.0.clone(), value),
            };
        }
        routes.lengths = routes.prefixes.keys().map(String::len).collect();
        routes.lengths.sort_unstable_by(|a, b| b.cmp(a));
        routes.lengths.dedup();
        routes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> Pattern {
        text.parse().unwrap()
    }

    #[test]
    fn an_exact_class_beats_the_longest_prefix() {
        let patterns = ["*", r"App\*", r"App\Jobs\*", r"\App\Jobs\X"].map(pattern);
        let routes: Routes<usize> = patterns.iter().zip(0..).collect();
        let found = [r"App\Jobs\X", r"App\Jobs\Y", r"App\Z", "éé"].map(|class| routes.get(class).copied());
        assert_eq!(found, [Some(3), Some(2), Some(1), Some(0)]);
    }

    #[test]
    fn a_pattern_covers_only_narrower_ones() {
        assert!(pattern("a*").covers(&pattern("ab*")));
        assert!(pattern("a*").covers(&pattern("a")));
        assert!(!pattern("ab*").covers(&pattern("a*")));
        assert!(!pattern("a").covers(&pattern("a*")));
    }
}
