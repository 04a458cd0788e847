//! A workarea's policy, as options and as a table.

use std::time::Duration;

use anyhow::Result;
use oml_domain::{
    Name, Policy, PolicyChange,
    policy::{Ending, HumanRequired, Independence, Lifetime},
    scan::FindingClass,
};

use crate::{
    out::{self, Table},
    parse,
};

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Policy (a list is given with commas; with no value it is emptied)")]
pub struct Options {
    /// How many distinct principals must approve a claim, from 1 to 10
    #[arg(long, value_name = "COUNT")]
    approvals: Option<u8>,
    /// What a reviewer may not share with the authors of a claim and its lineage
    #[arg(long, value_parser = parse::variant::<Independence>())]
    independence: Option<Independence>,
    /// The kinds of claim that need a person among their approvers
    #[arg(long, value_name = "KINDS", num_args = 0..=1, value_delimiter = ',')]
    human_kinds: Option<Vec<Name>>,
    /// The classes of finding that need a person among the approvers
    #[arg(long, value_name = "CLASSES", num_args = 0..=1, value_delimiter = ',', value_parser = parse::variant::<FindingClass>())]
    human_findings: Option<Vec<FindingClass>>,
    /// How long a claim may stay held before it expires; 0s is for good
    #[arg(long, value_name = "SPAN", value_parser = parse::span)]
    held_ttl: Option<Duration>,
    /// How long a working memory lasts
    #[arg(long, value_name = "SPAN", value_parser = parse::span)]
    working_ttl: Option<Duration>,
    /// Whether a write is served unreviewed, to reads of exactly this workarea, while it is in development
    #[arg(long, value_name = "BOOL")]
    self_sign: Option<bool>,
    /// Whether a reader or writer that pins no subject sees only memories with none
    #[arg(long, value_name = "BOOL")]
    subject_required: Option<bool>,
    /// Whether an erasure here waits for a second identity
    #[arg(long, value_name = "BOOL")]
    erase_needs_second: Option<bool>,
    /// The classes of finding that reviewers are shown
    #[arg(long, value_name = "CLASSES", num_args = 0..=1, value_delimiter = ',', value_parser = parse::variant::<FindingClass>())]
    raise: Option<Vec<FindingClass>>,
    /// One retention class's lifetime, as `chat=30d:erase`, `chat=30d:demote` or `chat=keep`; repeat for more
    #[arg(long, value_name = "CLASS=LIFETIME", value_parser = retention)]
    retention: Vec<(Name, Option<Lifetime>)>,
}

fn retention(text: &str) -> Result<(Name, Option<Lifetime>), String> {
    const FORM: &str = "write it as CLASS=SPAN:demote, CLASS=SPAN:erase or CLASS=keep";
    let (class, lifetime) = text.split_once('=').ok_or(FORM)?;
    let class = class.parse::<Name>().map_err(|refusal| refusal.to_string())?;
    let (span, then) = match lifetime.split_once(':') {
        None if lifetime == "keep" => return Ok((class, None)),
        Some((span, "demote")) => (span, Ending::Demote),
        Some((span, "erase")) => (span, Ending::Erase),
        _ => return Err(FORM.to_owned()),
    };
    Ok((class, Some(Lifetime { seconds: parse::span(span)?.as_secs(), then })))
}

impl Options {
    /// The server replaces a field whole. Where an option sets only a part of one, the rest comes from `current`.
    pub async fn change(self, current: impl AsyncFnOnce() -> Result<Policy>) -> Result<PolicyChange> {
        let (sets_human, sets_retention) =
            (self.human_kinds.is_some() || self.human_findings.is_some(), !self.retention.is_empty());
        let Policy { human_required, mut retention, .. } =
            if sets_human || sets_retention { current().await? } else { Policy::default() };
        for (class, lifetime) in self.retention {
            match lifetime {
                Some(lifetime) => retention.insert(class, lifetime),
                None => retention.remove(&class),
            };
        }
        let human_required = HumanRequired {
            kinds: self.human_kinds.map_or(human_required.kinds, FromIterator::from_iter),
            findings: self.human_findings.map_or(human_required.findings, FromIterator::from_iter),
        };
        Ok(PolicyChange {
            approvals: self.approvals,
            independence: self.independence,
            human_required: sets_human.then_some(human_required),
            held_ttl: self.held_ttl.as_ref().map(Duration::as_secs),
            working_ttl: self.working_ttl.as_ref().map(Duration::as_secs),
            self_sign: self.self_sign,
            subject_required: self.subject_required,
            erase_needs_second: self.erase_needs_second,
            raise: self.raise.map(FromIterator::from_iter),
            retention: sets_retention.then_some(retention),
        })
    }
}

/// Each setting under the name of its option, in the form that the option takes.
pub fn print(policy: &Policy) -> Result<()> {
    let Policy {
        approvals,
        independence,
        human_required: HumanRequired { kinds, findings },
        held_ttl,
        working_ttl,
        self_sign,
        subject_required,
        erase_needs_second,
        raise,
        retention,
    } = policy;
    let lifetimes = retention
        .iter()
        .map(|(class, Lifetime { seconds, then })| format!("{class}={}:{}", out::span(*seconds), out::word(then)));
    let mut table = Table::bare();
    for (name, value) in [
        ("approvals", approvals.to_string()),
        ("independence", out::word(independence)),
        ("human-kinds", out::joined(kinds)),
        ("human-findings", out::joined(findings.iter().map(out::word))),
        ("held-ttl", if *held_ttl == 0 { String::new() } else { out::span(*held_ttl) }),
        ("working-ttl", out::span(*working_ttl)),
        ("self-sign", self_sign.to_string()),
        ("subject-required", subject_required.to_string()),
        ("erase-needs-second", erase_needs_second.to_string()),
        ("raise", out::joined(raise.iter().map(out::word))),
        ("retention", out::joined(lifetimes)),
    ] {
        table.row(&[&name, &if value.is_empty() { "none" } else { &value }]);
    }
    table.print()
}
