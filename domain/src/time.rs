//! Instants, to the microsecond, in UTC.

use std::{
    fmt,
    str::FromStr,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// An instant. Written as RFC 3339 in UTC; read with any offset, or as a bare date for 00:00 UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Timestamp(i64);

/// Text that names no instant.
#[derive(Debug, thiserror::Error)]
#[error("a time is RFC 3339 with an offset (2026-03-01T09:30:00Z) or a date (2026-03-01), in the years 1 to 9999")]
pub struct BadTime;

impl Timestamp {
    const FIRST: i64 = -62_135_596_800_000_000;
    const LAST: i64 = 253_402_207_200_000_000;

    /// The instant, or the nearest one that can be written.
    pub fn from_micros(micros: i64) -> Self {
        Self(micros.clamp(Self::FIRST, Self::LAST))
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    #[must_use]
    pub fn plus(self, span: Duration) -> Self {
        Self::from_micros(self.0.saturating_add(micros_of(span)))
    }

    #[must_use]
    pub fn minus(self, span: Duration) -> Self {
        Self::from_micros(self.0.saturating_sub(micros_of(span)))
    }
}

fn micros_of(span: Duration) -> i64 {
    i64::try_from(span.as_micros()).unwrap_or(i64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::from_micros(
            time.duration_since(UNIX_EPOCH).map_or_else(|before| -micros_of(before.duration()), micros_of),
        )
    }
}

impl From<Timestamp> for SystemTime {
    fn from(Timestamp(micros): Timestamp) -> Self {
        let span = Duration::from_micros(micros.unsigned_abs());
        if micros < 0 { UNIX_EPOCH - span } else { UNIX_EPOCH + span }
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.6}", jiff::Timestamp::from_microsecond(self.0).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Timestamp {
    type Err = BadTime;

    fn from_str(text: &str) -> Result<Self, BadTime> {
        // People write "for ever" as the last day of 9999, which lies just past what can be held.
        if let Some(rest) = text.strip_prefix("9999-12-31") {
            return format!("2000-12-31{rest}").parse().map(|_: Self| Self(Self::LAST));
        }
        let parsed = if text.len() == "2026-03-01".len() { format!("{text}T00:00:00Z").parse() } else { text.parse() };
        let micros = parsed.map(jiff::Timestamp::as_microsecond).map_err(|_| BadTime)?;
        (Self::FIRST..=Self::LAST).contains(&micros).then_some(Self(micros)).ok_or(BadTime)
    }
}

impl serde::Serialize for Timestamp {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Timestamp {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_bare_dates_are_read_as_utc() {
        for (given, written) in [
            ("2026-03-01", "2026-03-01T00:00:00.000000Z"),
            ("2026-03-01T09:30:00+02:00", "2026-03-01T07:30:00.000000Z"),
            ("1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500000Z"),
            ("2026-03-01T09:30:00.123456789Z", "2026-03-01T09:30:00.123456Z"),
            ("9999-12-31", "9999-12-30T22:00:00.000000Z"),
            ("0001-01-01", "0001-01-01T00:00:00.000000Z"),
        ] {
            let time: Timestamp = given.parse().unwrap();
            assert_eq!(time.to_string(), written);
            assert_eq!(Timestamp::from(SystemTime::from(time)), time);
        }
    }

    #[test]
    fn a_time_that_names_no_instant_is_refused() {
        for given in
            ["2026-03-01T09:30:00", "01/03/2026", "2026-02-30", "0000-01-01", "yesterday", "9999-12-31 or so", ""]
        {
            assert!(given.parse::<Timestamp>().is_err(), "{given}");
        }
    }

    #[test]
    fn the_extremes_can_be_written() {
        assert!(Timestamp::from_micros(i64::MAX).to_string().starts_with("9999-12-30"));
        assert!(Timestamp::from_micros(i64::MIN).to_string().starts_with("0001-01-01"));
    }
}
