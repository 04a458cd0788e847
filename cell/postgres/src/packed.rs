//! Lists of numbers as little-endian bytes. No statement looks inside them, and arrays would cost far more to move.

use half::f16;
use oml_domain::{
    Blind,
    recall::{Place, Terms},
    text::Passage,
};

pub fn of_blinds(blinds: &[Blind]) -> Vec<u8> {
    blinds.iter().flat_map(|blind| blind.0.to_le_bytes()).collect()
}

pub fn blinds(bytes: &[u8]) -> Box<[Blind]> {
    bytes.as_chunks().0.iter().map(|bytes| Blind(i64::from_le_bytes(*bytes))).collect()
}

pub fn of_numbers(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn numbers(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

/// The terms, and then their counts.
pub fn of_terms(terms: &Terms) -> Vec<u8> {
    let counts = terms.iter().flat_map(|(_, count)| count.to_le_bytes());
    terms.iter().flat_map(|(term, _)| term.0.to_le_bytes()).chain(counts).collect()
}

pub fn terms(bytes: &[u8]) -> Terms {
    let (terms, counts) = bytes.split_at(bytes.len() / 10 * 8);
    blinds(terms).into_iter().zip(counts.as_chunks().0.iter().copied().map(u16::from_le_bytes)).collect()
}

pub fn of_place(Place { number, passage, .. }: &Place) -> Vec<u8> {
    let spans = [&passage.span].into_iter().chain(&passage.headings).flat_map(|span| [span.start, span.end]);
    of_numbers([*number].into_iter().chain(spans).map(|number| number as u32))
}

pub fn place(attachment: Option<i32>, bytes: &[u8]) -> Option<Place> {
    let mut numbers = numbers(bytes).map(|number| number as usize);
    let number = numbers.next()?;
    let mut spans = std::iter::from_fn(|| Some(numbers.next()?..numbers.next()?));
    let passage = Passage { span: spans.next()?, headings: spans.collect() };
    Some(Place { attachment: attachment.map(|file| file.unsigned_abs() as usize), number, passage })
}

/// How a statement selects a vector. No parameter or column has pgvector's own type, since a restore in place gives
/// that a new id, which would break every statement that a connection has prepared.
pub const VECTOR: &str = "halfvec_send(embedding)";

/// pgvector sends four bytes of header, and then big-endian halves.
pub fn halves(sent: &[u8]) -> Vec<f16> {
    sent.as_chunks().0.iter().skip(2).copied().map(f16::from_be_bytes).collect()
}
