//! The manual's examples do what it says.

use std::collections::BTreeMap;

use crate::shell::{Ran, Shell};

const MANUAL: &str = include_str!("../../../../docs/memory.md");

/// The commands of a section's example, each with the lines that its output must hold.
pub fn example(section: &str) -> Vec<(&'static str, Vec<&'static str>)> {
    let (_, text) = MANUAL.split_once(&format!("\n## {section}\n")).unwrap();
    let block = text.split("```").nth(1).unwrap().strip_prefix("console").unwrap();
    let step = |step: &'static str| (step.lines().next().unwrap(), step.lines().skip(1).collect());
    block.split("\n$ ").skip(1).map(step).collect()
}

#[tokio::test]
async fn every_example_runs() {
    // That one starts a deployment of its own, in `embedders`.
    let sections =
        MANUAL.lines().filter_map(|line| line.strip_prefix("## ")).filter(|name| *name != "Another embedder");
    for section in sections {
        let (shell, mut variables) = (Shell::new().await, BTreeMap::new());
        let reviewer = shell.tenant.admin.issue("dreamer", "someone-else", "root").await;
        for (line, expected) in example(section) {
            if line == "oml review" {
                assert!(reviewer.approve_all().await > 0, "{section}: nothing to review");
                shell.tenant.settle().await;
                continue;
            }
            let assignment = line.split_once("=$(").map(|(name, inner)| (name, &inner[..inner.len() - 1]));
            let mut bash = shell.program("bash");
            bash.args(["-eo", "pipefail", "-c", assignment.map_or(line, |(_, inner)| inner)]).envs(&variables);
            let Ran { code, out, err } = bash.output().unwrap().into();
            assert!(code == Some(0) && expected.iter().all(|part| out.contains(part)), "{line}: {out}{err}");
            variables.extend(assignment.map(|(name, _)| (name, out.trim().to_owned())));
        }
    }
}
