//! The examples that `--help` shows under each verb.

use clap::Command;

/// A command on each line. `$ID`, `$DIGEST` and `$SIGNER` stand for what an earlier command has printed.
const EXAMPLES: &str = include_str!("examples.txt");

pub fn shown_in(command: Command) -> Command {
    command.mut_subcommands(|verb| with_examples(verb, "oml"))
}

fn with_examples(verb: Command, above: &str) -> Command {
    let path = format!("{above} {}", verb.get_name());
    let is_its = |line: &&str| line.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let examples: String = EXAMPLES.lines().filter(is_its).take(4).map(|line| format!("\n  {line}")).collect();
    let verb = verb.mut_subcommands(|below| with_examples(below, &path));
    if examples.is_empty() { verb } else { verb.after_help(format!("Examples:{examples}")) }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::Cli;

    #[test]
    fn each_verb_has_an_example_and_each_example_parses() {
        let command = shown_in(Cli::command());
        let mut verbs = vec![&command];
        while let Some(verb) = verbs.pop() {
            assert!(verb.is_hide_set() || verb.get_after_help().is_some(), "{}", verb.get_name());
            verbs.extend(verb.get_subcommands());
        }
        for example in EXAMPLES.lines() {
            let line = example
                .replace("$ID", &"1".repeat(32))
                .replace("$DIGEST", &"1".repeat(64))
                .replace("$SIGNER", &format!("{}=", "A".repeat(43)));
            let parts = line.split('"').enumerate();
            let words = parts.flat_map(
                |(number, part)| if number % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
            );
            assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{example}");
        }
    }
}
