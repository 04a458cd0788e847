//! Personal data that has a form of its own. Check digits are verified, so that other numbers pass.

use oml_domain::scan::FindingClass;

use super::rule::Rule;

const fn rule(name: &'static str, pattern: &'static str, check: fn(&str) -> bool) -> Rule {
    Rule { class: FindingClass::PersonalData, name, pattern, check }
}

/// A number that is not a part of a longer one, of a fraction or of an id.
macro_rules! number {
    ($($pattern:literal),+) => {
        concat!(r"(?:^|[^\w.+-])(", $($pattern),+, r")(?:$|[^\w.-]|[.-](?:$|\W))")
    };
}

pub const RULES: &[Rule] = &[
    rule("email_address", r"(?:://[^\s/@]*?)?[\w.+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}", is_email),
    rule(
        "phone_number",
        number!(r"\+[1-9](?:[ .()-]{0,2}\d){7,14}", r"|(?:1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4}"),
        |number| digits(number).count() >= 10 || number.contains(' '),
    ),
    rule("payment_card", number!(r"[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5})"), is_card),
    rule("iban", r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", is_iban),
    rule("us_ssn", number!(r"\d{3}-\d\d-\d{4}"), is_ssn),
];

fn digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

/// Not the user of a URL or a git remote, nor a picture such as `logo@2x.png`.
fn is_email(address: &str) -> bool {
    !(address.starts_with("://") || address.starts_with("git@") || address.contains("@2x.") || address.contains("@3x."))
}

fn is_card(number: &str) -> bool {
    let issued = matches!(
        (number.as_bytes(), digits(number).count()),
        ([b'4', ..], 13 | 16 | 19)
            | ([b'5', b'1'..=b'5', ..] | [b'2', b'2'..=b'7', ..], 16)
            | ([b'3', b'4' | b'7', ..], 15)
            | ([b'3', b'0' | b'6' | b'8', ..], 14)
            | ([b'3', b'5', ..] | [b'6', ..], 16 | 19)
    );
    let luhn = |(place, digit): (usize, u32)| if place % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 };
    issued && digits(number).rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}

/// The pattern may have taken in a short word that follows, such as `BIC`, so each earlier end is tried too.
fn is_iban(text: &str) -> bool {
    text.match_indices(' ').map(|(end, _)| end).chain([text.len()]).any(|end| {
        let values: Vec<u32> = text[..end].chars().filter_map(|c| c.to_digit(36)).collect();
        let append = |rest: u32, &value: &u32| (rest * if value < 10 { 10 } else { 100 } + value) % 97;
        values.len() >= 15 && values[4..].iter().chain(&values[..4]).fold(0, append) == 1
    })
}

fn is_ssn(number: &str) -> bool {
    let unissued = ["000", "666", "9"].iter().any(|area| number.starts_with(area));
    !(unissued || number.contains("-00-") || number.ends_with("0000"))
}
