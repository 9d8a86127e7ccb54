//! Recurring jobs, and when they are due.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Period, cron};
use crate::job::NewJob;

/// A tick that is older than this when a worker gets to it was missed.
const ON_TIME_WITHIN: Duration = Duration::from_secs(60);
const LONGEST_INTERVAL: Duration = Duration::from_hours(3660 * 24);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timing {
    Cron { line: String, zone: String },
    Every(Period),
}

impl Timing {
    /// For one that is being added. One that is stored keeps the meaning that it had.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Cron { line, .. } => cron::check_unambiguous(line)?,
            Self::Every(interval) => {
                ensure!(
                    interval.0 <= LONGEST_INTERVAL,
                    "a schedule's interval may be {} at most",
                    Period(LONGEST_INTERVAL)
                );
            }
        }
        self.next(Timestamp::now(), Timestamp::now()).map(drop)
    }

    /// The first tick after `now`. An interval keeps in step with `last`.
    pub fn next(&self, last: Timestamp, now: Timestamp) -> Result<Timestamp> {
        match self {
            Self::Every(Period(interval)) => {
                ensure!(*interval >= Duration::from_secs(1), "a schedule's interval must be at least 1s");
                let passed = u128::try_from(now.duration_since(last).as_nanos()).unwrap_or(0) / interval.as_nanos();
                let next = last.checked_add(Duration::from_nanos_u128(interval.as_nanos() * (passed + 1)));
                next.ok().context("the interval is too long")
            }
            Self::Cron { line, zone } => {
                let cron = cron::parse(line)?;
                let zone = TimeZone::get(zone).ok().with_context(|| unknown_zone(zone))?;
                let now = Timestamp::from_second(now.as_second())?.to_zoned_datetime(zone);
                let next = cron.find_next_occurrence(&now, false);
                Ok(next.ok().with_context(|| format!("{line:?} names a time that never comes"))?.timestamp())
            }
        }
    }
}

fn unknown_zone(zone: &str) -> String {
    let known: Vec<_> = jiff::tz::db().available().collect();
    let near = crate::text::nearest(zone, known.iter().map(jiff::tz::TimeZoneName::as_str));
    format!("there is no time zone {zone:?}; give an IANA name, such as {}", near.unwrap_or("Europe/Berlin"))
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cron { line, zone } => write!(f, "{line} ({zone})"),
            Self::Every(interval) => write!(f, "every {interval}"),
        }
    }
}

/// What becomes of ticks that passed while no worker ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "runner", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Missed {
    /// One job stands for them all
    #[default]
    Once,
    /// No job is pushed for them
    Skip,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    pub timing: Timing,
    pub job_class: String,
    pub params: Box<RawValue>,
    pub missed: Missed,
    /// Whether a tick adds nothing while the job of an earlier one is waiting or running.
    pub unique: bool,
}

impl Schedule {
    pub fn job(&self) -> Result<NewJob> {
        let job = NewJob::new(&self.job_class, &self.params)?;
        Ok(if self.unique { job.unique(&format!("schedule:{}", self.name))? } else { job })
    }

    /// Whether a job is owed, given the oldest tick that has not been dealt with.
    pub fn fires(&self, tick: Timestamp, now: Timestamp) -> Result<bool> {
        let recently = now - ON_TIME_WITHIN;
        Ok(self.missed == Missed::Once || tick >= recently || self.timing.next(tick, recently)? <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(line: &str, from: &str, count: usize) -> Vec<String> {
        let timing = Timing::Cron { line: line.into(), zone: "Europe/Berlin".into() };
        let ticks = std::iter::successors(from.parse().ok(), |&last| timing.next(last, last).ok());
        ticks.skip(1).take(count).map(|tick| tick.strftime("%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_time_that_the_clocks_skip_or_repeat_comes_once() {
        assert_eq!(ticks("30 2 * * *", "2027-03-27T00:00Z", 3), ["27 01:30", "28 01:00", "29 00:30"]);
        assert_eq!(ticks("30 2 * * *", "2027-10-30T00:00Z", 3), ["30 00:30", "31 00:30", "01 01:30"]);
        assert_eq!(ticks("30 2 * * *", "2027-10-31T01:10Z", 1), ["01 01:30"]);
    }

    #[test]
    fn a_list_or_range_of_times_is_as_fixed_as_one() {
        assert_eq!(ticks("30 2,14 * * *", "2027-03-27T23:00Z", 2), ["28 01:00", "28 12:30"]);
        assert_eq!(ticks("30 2,14 * * *", "2027-10-30T23:00Z", 2), ["31 00:30", "31 13:30"]);
        assert_eq!(ticks("30 2-3 * * *", "2027-10-30T23:00Z", 2), ["31 00:30", "31 02:30"]);
    }

    #[test]
    fn an_hourly_line_ticks_every_real_hour() {
        assert_eq!(ticks("0 * * * *", "2027-10-30T23:30Z", 3), ["31 00:00", "31 01:00", "31 02:00"]);
        assert_eq!(ticks("0 * * * *", "2027-03-27T23:30Z", 3), ["28 00:00", "28 01:00", "28 02:00"]);
    }

    #[test]
    fn a_step_follows_real_time_even_in_a_range_that_wraps_round() {
        for line in ["0 2-22/20 * * *", "0 22-2/4 * * *"] {
            assert_eq!(ticks(line, "2027-03-27T23:00Z", 1), ["28 20:00"], "{line}");
        }
    }

    #[test]
    fn an_interval_keeps_in_step_after_a_gap() {
        let second = |second| Timestamp::from_second(second).unwrap();
        assert_eq!(Timing::Every("10s".parse().unwrap()).next(second(3), second(95)).unwrap(), second(103));
    }
}
