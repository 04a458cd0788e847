//! Small changes to good input, which get further into a parser than noise does.

use serde_json::{Value, json};

use crate::dice::Dice;

const TOKENS: [&str; 16] = [
    "",
    "0",
    "-1",
    "_",
    ".",
    ":",
    "\"",
    "\\",
    "\0",
    "\n",
    "é",
    "𝕏",
    "%",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
];

pub fn bytes(dice: &Dice, input: &[u8]) -> Vec<u8> {
    let mut output = input.to_vec();
    for _ in 0..=dice.below(3) {
        let start = dice.below(output.len() + 1);
        let span = start..output.len().min(start + [0, 1, 1, 8, usize::MAX / 2][dice.below(5)]);
        let new = match dice.below(3) {
            0 => vec![dice.below(256) as u8],
            1 => input.iter().skip(dice.below(input.len() + 1)).take(16).copied().collect(),
            _ => TOKENS[dice.below(TOKENS.len())].into(),
        };
        output.splice(span, new);
    }
    output
}

pub fn text(dice: &Dice, input: &str) -> String {
    String::from_utf8_lossy(&bytes(dice, input.as_bytes())).into_owned()
}

/// Mostly it stays JSON, with one value changed at any depth, also inside a string that is itself JSON.
pub fn json(dice: &Dice, input: &[u8]) -> Vec<u8> {
    match serde_json::from_slice(input) {
        Ok(mut value) if dice.chance(90) => {
            change(dice, &mut value);
            value.to_string().into_bytes()
        }
        _ => bytes(dice, input),
    }
}

fn change(dice: &Dice, value: &mut Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() && dice.chance(95) => {
            let name = fields.keys().nth(dice.below(fields.len())).unwrap().clone();
            if dice.chance(5) { drop(fields.remove(&name)) } else { change(dice, &mut fields[&name]) }
        }
        Value::Array(items) if !items.is_empty() && dice.chance(95) => {
            match (dice.below(items.len()), dice.below(10)) {
                (at, 0) => drop(items.remove(at)),
                (at, 1) => items.push(items[at].clone()),
                (at, _) => change(dice, &mut items[at]),
            }
        }
        Value::String(inner) if dice.chance(90) => {
            *inner = String::from_utf8_lossy(&json(dice, inner.as_bytes())).into_owned()
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => {
            let near = number.as_i64().unwrap_or_default();
            *value = json!(
                [0, -1, near.wrapping_add(1), near.wrapping_sub(1), i32::MAX.into(), i64::MAX, i64::MIN][dice.below(7)]
            );
        }
        _ => *value = [json!(null), json!([]), json!({}), json!(""), json!(u64::MAX)][dice.below(5)].clone(),
    }
}
