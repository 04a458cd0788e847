//! The day, month or year that a query names.

use std::time::Duration;

use crate::Timestamp;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const DAY: f32 = 86_400e6;
/// People tell of things some days after they happen, and less often before.
const DAYS_AFTER: f32 = 7.0;
const DAYS_BEFORE: f32 = 3.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    from: Timestamp,
    until: Timestamp,
}

fn month(word: &str) -> Option<i8> {
    (1..).zip(MONTHS).find(|(_, name)| word.len() >= 3 && name.starts_with(word)).map(|(number, _)| number)
}

fn number(word: &str) -> Option<i8> {
    ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word).parse().ok()
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1900..2200).contains(year))
}

fn start(year: i16, month: i8, day: i8) -> Option<Timestamp> {
    format!("{year}-{month:02}-{day:02}").parse().ok()
}

impl Period {
    /// From the first date that has a year to the last. A year alone counts only after a word such as "in".
    pub fn named_in(query: &str) -> Option<Self> {
        let query = query.to_lowercase();
        let words: Vec<_> =
            query.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !["", "of"].contains(word)).collect();
        let word = |at: usize, offset: isize| {
            at.checked_add_signed(offset).and_then(|at| words.get(at)).copied().unwrap_or("")
        };
        let date_at = |at: usize| {
            let (year, [far, near, next, then]) = (year(words[at])?, [-2, -1, 1, 2].map(|offset| word(at, offset)));
            let day = |month: Option<i8>, day: &str| {
                let from = start(year, month?, number(day)?)?;
                Some(Self { from, until: from.plus(Duration::from_secs(86_400)) })
            };
            let whole = |month: Option<i8>| Self::months(year, month?, month?);
            let is_year = ["in", "during", "summer", "winter", "spring", "autumn", "fall"].contains(&near);
            // In "in 2023, 5 people" the number is a count.
            let offset = |word: &str| word.as_ptr().addr() - query.as_ptr().addr();
            let between =
                words.get(at + 1).map_or("", |next| &query[offset(words[at]) + words[at].len()..offset(next)]);
            let numbered = number(next).filter(|_| between.contains(['-', '/', '.', '年', '년']));
            (day(month(near), far).or_else(|| day(month(far), near)).or_else(|| whole(month(near))))
                .or_else(|| day(numbered, then).or_else(|| whole(numbered)))
                .or_else(|| Self::months(year, 1, 12).filter(|_| is_year))
        };
        (0..words.len())
            .filter_map(date_at)
            .reduce(|a, b| Self { from: a.from.min(b.from), until: a.until.max(b.until) })
    }

    fn months(year: i16, first: i8, last: i8) -> Option<Self> {
        Some(Self { from: start(year, first, 1)?, until: start(year + i16::from(last / 12), last % 12 + 1, 1)? })
    }

    /// 1 within the period, and less the further outside.
    pub(super) fn nearness(self, at: Timestamp) -> f32 {
        let days = |from: Timestamp, to: Timestamp| (to.micros() - from.micros()).max(0) as f32 / DAY;
        (-days(at, self.from) / DAYS_BEFORE - days(self.until, at) / DAYS_AFTER).exp()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_as_people_write_them() {
        for (query, from, until) in [
            ("What broke on 3 August, 2023?", "2023-08-03", "2023-08-04"),
            ("the week before Aug 3rd 2023", "2023-08-03", "2023-08-04"),
            ("on the 3rd of August 2023", "2023-08-03", "2023-08-04"),
            ("deploys of 2023-08-03", "2023-08-03", "2023-08-04"),
            ("2023年8月3日发生了什么", "2023-08-03", "2023-08-04"),
            ("trips in December 2023", "2023-12-01", "2024-01-01"),
            ("between May 2023 and June 2023", "2023-05-01", "2023-07-01"),
            ("In 2023, 5 of 12 people left", "2023-01-01", "2024-01-01"),
            ("What did we ship in 2022?", "2022-01-01", "2023-01-01"),
        ] {
            let expected = Period { from: from.parse().unwrap(), until: until.parse().unwrap() };
            assert_eq!(Period::named_in(query), Some(expected), "{query}");
        }
        for query in ["port 2022", "ISO 2022 escapes", "CVE-2021-44228", "in May", "since 2020", ""] {
            assert_eq!(Period::named_in(query), None, "{query}");
        }
    }
}
