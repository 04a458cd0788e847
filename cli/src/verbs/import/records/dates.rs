//! Dates as people and programs spell them. One with no zone is in UTC.

use anyhow::{Context, Result, bail};
use chrono::{Datelike, FixedOffset, NaiveDate, NaiveTime};
use oml_domain::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// These can be read in one way only. Dots are not used with the month first.
const PLAIN: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d-%B-%Y",
    "%d-%B-%y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %d %B %Y",
];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

impl DateOrder {
    const ALL: [Self; 2] = [Self::DayFirst, Self::MonthFirst];

    fn read(self, text: &str) -> Option<Timestamp> {
        match self {
            Self::DayFirst => read(text, &["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"]),
            Self::MonthFirst => read(text, &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"]),
        }
    }

    /// The order that some of these dates need, if none needs the other.
    pub(super) fn shown_by<'a>(dates: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut needed = dates.filter_map(|date| match Self::ALL.map(|order| order.read(date).is_some()) {
            [true, false] => Some(Self::DayFirst),
            [false, true] => Some(Self::MonthFirst),
            _ => None,
        });
        needed.next().filter(|first| needed.all(|other| other == *first))
    }
}

pub fn parse(text: &str, order: Option<DateOrder>) -> Result<Timestamp> {
    if let Some(time) = read(text, &PLAIN).or_else(|| since_1970(text)) {
        return Ok(time);
    }
    let found = match (order, DateOrder::ALL.map(|order| order.read(text))) {
        (Some(order), _) => order.read(text),
        (None, [Some(one), Some(other)]) if one != other => {
            bail!("The date {text} can be read in two ways. Add `--dates day-first` or `--dates month-first`.")
        }
        (None, [one, other]) => one.or(other),
    };
    found.with_context(|| {
        format!("`{text}` is no date that can be read. Write it as 2026-03-31 or 2026-03-31T09:30:00Z.")
    })
}

fn read(text: &str, formats: &[&str]) -> Option<Timestamp> {
    formats.iter().find_map(|format| {
        // `%Y` takes two digits too, as a year of the first century.
        let (date, rest) =
            NaiveDate::parse_and_remainder(text.trim(), format).ok().filter(|(date, _)| date.year() >= 1000)?;
        let rest = rest.trim_start_matches([' ', ',', 'T', 't']);
        let time = TIMES.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok());
        let (time, zone) = time.or(rest.is_empty().then_some((NaiveTime::MIN, "")))?;
        let zone: FixedOffset = match zone.trim().to_uppercase().as_str() {
            "" | "Z" | "UTC" | "GMT" => FixedOffset::east_opt(0)?,
            hours if hours.len() == 3 => format!("{hours}:00").parse().ok()?,
            offset => offset.parse().ok()?,
        };
        Some(Timestamp::from_micros(date.and_time(time).and_local_timezone(zone).single()?.timestamp_micros()))
    })
}

/// In seconds or milliseconds, from 2001 to 2096. Other numbers are more likely a count of days, or a date's digits.
fn since_1970(text: &str) -> Option<Timestamp> {
    let number = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| [1e9..4e9, 1e12..4e12].iter().any(|range| range.contains(number)))?;
    let micros = (number * if number < 1e11 { 1e6 } else { 1e3 }).round() as i64;
    Some(Timestamp::from_micros(micros))
}
