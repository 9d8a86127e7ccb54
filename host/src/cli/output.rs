//! Data goes to stdout, and everything else to stderr.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::text::{Lines, OneLine};

/// Whoever was reading stdout has seen enough, as `head` does.
#[derive(Debug)]
pub struct Closed;

impl Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("stdout is closed")
    }
}

impl std::error::Error for Closed {}

pub fn say(line: impl Display) -> Result<()> {
    let line = format!("{line}\n");
    io::stdout().write_all(line.as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => error.into(),
    })
}

pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints one line. In JSON a line break can only be space between tokens, as a producer may have written it.
pub fn json(value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string(value)?.replace(['\n', '\r'], " ");
    if io::stdout().is_terminal() { say(Lines(&text)) } else { say(text) }
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| OneLine(&cell).to_string())));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    say(table.trim_fmt())
}

/// Prints those that have a value, one a line.
pub fn fields<const N: usize>(fields: [(&str, Option<String>); N]) -> Result<()> {
    let mut present = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    present.try_for_each(|(name, value)| say(format_args!("{name:<9} {}", OneLine(&value))))
}

/// Bars and spinners show only on a terminal, and vanish when dropped.
pub fn bar(doing: &'static str, total: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}").expect("the template is valid");
    ProgressBar::new(total).with_style(style).with_message(doing)
}

pub fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
