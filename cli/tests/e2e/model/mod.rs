//! Random acts by every role, against the real server and a model of the rules that shares no code with it.
//!
//! The model says beforehand whether an act is allowed, and afterwards what each key reads. `OML_TEST_SEED` picks
//! another run, and a failure prints the acts that led to it.

mod exploring;
mod governing;
mod proposing;
mod rare;
mod reading;
mod rebuilding;
mod reviewing;
mod rules;
mod run;
mod settling;
mod writing;

use run::Run;

/// A run goes on after this many steps only for as long as some act has not been both done and refused.
const STEPS: usize = 120;
const MOST_STEPS: usize = 1500;

/// The acts, each with how often it is picked and the outcomes that it counts toward.
const ACTS: &[(&str, usize, &[&str])] = &[
    (
        "write",
        36,
        &[
            "write",
            "derive",
            "supersede",
            "write by key",
            "cite a file",
            "write in a simulation",
            "write a working memory",
        ],
    ),
    ("review", 22, &["serve", "approve", "reject"]),
    ("reopen", 3, &["reopen"]),
    ("demote", 4, &["demote", "cascade"]),
    ("dispute", 3, &["propose dispute", "ratify dispute"]),
    ("restore", 4, &["propose restore", "ratify restore"]),
    ("edge", 3, &["propose edge", "ratify edge"]),
    ("transition", 2, &["propose transition", "ratify transition"]),
    ("kinds", 2, &["propose kinds", "ratify kinds"]),
    ("settle", 5, &["settle", "merge"]),
    ("revert", 3, &["revert"]),
    ("ratify", 4, &[]),
    ("move", 4, &["move"]),
    ("erase", 2, &["erase", "erase a subject"]),
    ("simulation", 2, &["open a simulation", "end a simulation"]),
    ("self-sign", 1, &["self-sign"]),
    ("revoke", 1, &["revoke"]),
];

async fn play(seed: u64) {
    let mut run = Run::start(seed).await;
    for step in 0.. {
        let lacking = |outcomes: &'static [&'static str]| outcomes.iter().filter(|outcome| !run.has_covered(outcome));
        let wanted: Vec<_> = ACTS.iter().filter(|act| lacking(act.2).next().is_some()).map(|act| act.0).collect();
        if step >= STEPS && wanted.is_empty() {
            break;
        }
        let missing: Vec<_> = ACTS.iter().flat_map(|act| lacking(act.2)).collect();
        assert!(step < MOST_STEPS, "never both done and refused: {missing:?}");
        let weighted: Vec<_> = ACTS.iter().flat_map(|act| std::iter::repeat_n(act.0, act.1)).collect();
        let act = match step {
            0 => "simulation",
            1 => "self-sign",
            _ => run.dice.pick(if step >= STEPS && run.dice.chance(70) { &wanted } else { &weighted }).unwrap(),
        };
        let (before, journalled) = (run.model.clone(), run.journal.len());
        match act {
            "write" => run.write().await,
            "review" => run.review().await,
            "reopen" => run.reopen().await,
            "settle" => run.settle().await,
            "revert" => run.revert().await,
            "demote" => run.demote().await,
            "move" => run.relocate().await,
            "erase" => run.erase().await,
            "simulation" => run.simulate().await,
            "self-sign" => run.self_sign().await,
            "revoke" => run.revoke().await,
            "ratify" => run.ratify_any().await,
            proposal => run.propose(proposal).await,
        }
        let changed = run.check_journalled(&before, journalled);
        run.check_reads(&changed, run.journal.len() > journalled).await;
    }
    run.check_every_memory().await;
    run.check_whole_journal().await;
    crate::lake::check_the_worlds(&run.tenant).await;
    rebuilding::check(&run.tenant).await;
    run.check_reads(&[], true).await;
}

#[tokio::test]
async fn the_server_agrees_with_the_model() {
    play(std::env::var("OML_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())).await;
}
