//! Cron lines, as people write them for any of the usual crons.

use anyhow::{Result, anyhow, bail, ensure};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};

const SHAPE: &str = "give minute, hour, day, month and weekday, as in '30 9 * * MON-FRI'";
const WEEKDAYS: [&str; 7] = ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];
const MONTHS: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];

const DAY: usize = 3;
const WEEKDAY: usize = 5;
/// Quartz's.
const LAST_YEAR: u32 = 2199;

struct Field {
    first: u32,
    values: u32,
    names: &'static [&'static str],
}

/// All but the year.
const FIELDS: [Field; 6] = [
    Field { first: 0, values: 60, names: &[] },
    Field { first: 0, values: 60, names: &[] },
    Field { first: 0, values: 24, names: &[] },
    Field { first: 1, values: 31, names: &[] },
    Field { first: 1, values: 12, names: &MONTHS },
    Field { first: 0, values: 7, names: &WEEKDAYS },
];

pub fn parse(line: &str) -> Result<Cron> {
    let plain = match fields(line)? {
        Some(mut fields) => {
            fields.iter_mut().zip(&FIELDS).for_each(|(text, field)| *text = field.plain(text));
            if let Some(year) = fields.get_mut(FIELDS.len()).filter(|year| !year.contains(['*', '-', ','])) {
                *year = year.replace('/', &format!("-{LAST_YEAR}/"));
            }
            fields.join(" ")
        }
        None => line.to_owned(),
    };
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(&plain).map_err(|error| anyhow!("{line:?} is not a cron line ({error}); {SHAPE}"))
}

/// Refuses a line that means different things to different crons.
pub fn check_unambiguous(line: &str) -> Result<()> {
    let Some(fields) = fields(line)? else { return Ok(()) };
    let (day, weekday) = (&fields[DAY], &fields[WEEKDAY]);
    let days_of_week = weekday.split(',').flat_map(|item| item.split(['#', '/']).next()).flat_map(|it| it.split('-'));
    let numbers = Vec::from_iter(days_of_week.filter_map(|day| day.trim_end_matches('L').parse::<usize>().ok()));
    if let Some(&number) = numbers.first().filter(|_| day == "?" && !numbers.contains(&0))
        && line.split_whitespace().count() > 5
    {
        let [quartz, others] = [number - 1, number].map(|day| &WEEKDAYS[day % 7][..3]);
        bail!(
            "in {line:?}, weekday {number} is {quartz} to Quartz and AWS, and {others} to other crons; write weekdays by name"
        );
    }
    ensure!(weekday != "L", "in {line:?}, Quartz takes a weekday of L for Saturday; write SAT");
    ensure!(
        !day.contains("L-"),
        "{line:?} counts back from the month's last day, which cannot be done; give days by number"
    );
    let is_any = |field: &str| matches!(field, "*" | "?");
    ensure!(
        is_any(day)
            || is_any(weekday)
            || weekday.starts_with('+')
            || !(day.starts_with('*') || weekday.starts_with('*')),
        "crons differ on whether {line:?} needs both its day and its weekday to match, or either; \
         for both, put + before the weekday, and for either, write a range in place of *, as in 1-31/2"
    );
    for (text, field) in fields.iter().zip(&FIELDS) {
        let mut steps = text.split(',').filter_map(|item| item.split_once('/')?.1.parse::<u32>().ok());
        ensure!(
            steps.all(|step| step <= field.values),
            "{line:?} has a step that is longer than its field, which starts again each time; use --every for that"
        );
    }
    Ok(())
}

/// From the seconds to the weekday or the year, in capitals. `None` for a name such as `@daily`.
fn fields(line: &str) -> Result<Option<Vec<String>>> {
    let capitals = line.trim().to_uppercase();
    let in_brackets = capitals.strip_prefix("CRON(").and_then(|rest| rest.strip_suffix(')'));
    let mut fields = Vec::from_iter(in_brackets.unwrap_or(&capitals).split_whitespace().map(str::to_owned));
    let first = fields.first().map_or("", String::as_str);
    ensure!(first != "@EVERY" && !first.starts_with("RATE("), "{line:?} is an interval; write it as in --every 5m");
    ensure!(!first.contains("TZ="), "{line:?} starts with a time zone; give that as in --zone Europe/Berlin");
    if first.starts_with('@') {
        return Ok(None);
    }
    let is_hashed = |field: &String| field.split(['(', '/']).next() == Some("H");
    ensure!(!fields.iter().any(is_hashed), "{line:?} has Jenkins's H; put a number of your choice in its place");
    let has_command = line.split_whitespace().skip(5).any(|word| word.starts_with(['/', '.', '~']));
    ensure!((5..=7).contains(&fields.len()) && !has_command, "{line:?} is not a cron line; {SHAPE}, with no command");
    // AWS has the year last and no seconds. Its `?` is then where an hour or a month would be.
    let ends_in_year = fields.len() == 6
        && (fields[2] == "?" || fields[4] == "?" || fields[5].get(..4).is_some_and(|it| it.parse::<u32>().is_ok()));
    if fields.len() == 5 || ends_in_year {
        fields.insert(0, "0".to_owned());
    }
    Ok(Some(fields))
}

impl Field {
    /// With names in three letters, and no range that is open or wraps round.
    fn plain(&self, text: &str) -> String {
        let words = text.split_inclusive(|c: char| !c.is_ascii_alphabetic()).map(|part| {
            let word = part.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
            let is_name = word.len() > 3 && self.names.iter().any(|name| name.starts_with(word));
            if is_name { format!("{}{}", &word[..3], &part[word.len()..]) } else { part.to_owned() }
        });
        let text: String = words.collect();
        Vec::from_iter(text.split(',').map(|item| self.spelt_out(item).unwrap_or_else(|| item.to_owned()))).join(",")
    }

    fn spelt_out(&self, item: &str) -> Option<String> {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let Some((from, to)) = range.split_once('-') else {
            return Some(format!("{}-{}/{}", self.number(range)?, self.first + self.values - 1, step?));
        };
        // A step must stay in the line, since it decides what happens when the clocks change.
        let has_step = step.is_some();
        let (from, to, step) = (self.number(from)?, self.number(to)?, step.unwrap_or("1").parse().ok()?);
        let values = (from..=to + self.values).step_by(std::num::NonZeroUsize::get(step));
        let values = values.map(|value| (value - self.first) % self.values + self.first);
        let values = values.map(|value| if has_step { format!("{value}-{value}/{step}") } else { value.to_string() });
        (from > to).then(|| Vec::from_iter(values).join(","))
    }

    fn number(&self, text: &str) -> Option<u32> {
        let named = self.names.iter().position(|name| name[..3] == *text).map(|index| index as u32 + self.first);
        let last = if self.names == WEEKDAYS { 7 } else { self.first + self.values - 1 };
        named.or(text.parse().ok()).filter(|number| (self.first..=last).contains(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(line: &str) -> Vec<jiff::ZonedDateTime> {
        check_unambiguous(line).unwrap();
        let (cron, start) = (parse(line).unwrap(), "2027-01-01T00:00[UTC]".parse::<jiff::ZonedDateTime>().ok());
        std::iter::successors(start, |last| cron.find_next_occurrence(last, false).ok()).take(40).collect()
    }

    #[test]
    fn other_crons_lines_mean_what_they_do_there() {
        for (theirs, plain) in [
            ("0 9 * * fri-mon", "0 9 * * 0,1,5,6"),
            ("0 9 * * Saturday-Sunday", "0 9 * * 0,6"),
            ("0 9 * * 7-2", "0 9 * * 0,1,2"),
            ("0 9 * * Tues,Thurs", "0 9 * * 2,4"),
            ("0 22-4/2 1 November-feb *", "0 0,2,4,22 1 1,2,11,12 *"),
            ("0 5/20 * * * ?", "5,25,45 * * * *"),
            ("0 0 12 ? * Friday#3", "0 12 * * 5#3"),
            ("cron(15 10 ? * MON-FRI *)", "15 10 * * 1-5"),
            ("0 12 * * ? *", "0 12 * * *"),
            ("0 0 12 1 1 ? 2027/60", "0 0 12 1 1 ? 2027,2087,2147"),
            ("@midnight", "0 0 * * *"),
        ] {
            assert_eq!(ticks(theirs), ticks(plain), "{theirs}");
        }
    }

    #[test]
    fn what_crons_disagree_on_is_refused_with_the_right_spelling() {
        for (line, fix) in [
            ("0 0 12 ? * 2-6", "2 is MON to Quartz and AWS, and TUE"),
            ("0 0 */2 * MON", "put + before the weekday"),
            ("0 0 12 ? * L", "write SAT"),
            ("0 0 12 L-3 * ?", "by number"),
            ("*/90 * * * *", "--every"),
            ("@every 5m", "--every"),
            ("CRON_TZ=Asia/Tokyo 0 9 * * *", "--zone"),
            ("H/15 * * * *", "Jenkins"),
            ("0 9 * * * /usr/bin/report", "no command"),
        ] {
            let message = check_unambiguous(line).unwrap_err().to_string();
            assert!(message.contains(fix), "{line}: {message}");
        }
    }
}
