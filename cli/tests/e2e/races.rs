//! A verdict on one replica against an act on another. Whoever wins, the answers, the journal and recall all tell
//! the same serial story.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    replica::Replica,
    world::{Tenant, User, list, text, with, world},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    VerdictFirst,
    RivalFirst,
    /// Both at once, the verdict this many milliseconds late. The lag varies who wins; no check depends on it.
    Together(u64),
}

fn starts() -> impl Iterator<Item = Start> {
    [Start::VerdictFirst, Start::RivalFirst].into_iter().chain([0, 0, 0, 1, 2, 4, 8, 16].map(Start::Together))
}

struct Track {
    tenant: Tenant,
    replicas: [Replica; 2],
    /// Each round has a workarea to itself.
    round: usize,
}

/// How a race ended.
struct Finish {
    /// The status of the verdict, and the other act's status and answer.
    verdict: u16,
    rival: (u16, Value),
    journal: Vec<Value>,
}

impl Finish {
    /// The position of the entry of this type whose data names something.
    fn position(&self, kind: &str, about: &str) -> Option<usize> {
        self.journal.iter().position(|entry| entry["type"] == kind && entry["data"].to_string().contains(about))
    }

    /// Whether the verdict won: then the promotion is before the rival's entry, and else it left no trace.
    fn verdict_won(&self, start: Start, id: &str, (kind, about): (&str, &str), refusal: u16) -> bool {
        let (won, rival) = (self.verdict == 200, self.position(kind, about).unwrap());
        if won {
            assert!(self.position("memory.promoted", id).unwrap() < rival, "{start:?}");
        } else {
            assert_eq!(self.verdict, refusal, "{start:?}");
            assert_eq!([self.position("memory.approved", id), self.position("memory.promoted", id)], [None, None]);
        }
        assert_ne!(start, if won { Start::RivalFirst } else { Start::VerdictFirst });
        won
    }
}

impl Track {
    async fn new() -> Self {
        Self { tenant: world().tenant().await, replicas: [Replica::start().await, Replica::start().await], round: 0 }
    }

    fn workarea(&self) -> String {
        format!("round-{}", self.round)
    }

    /// Starts a round, with one held claim.
    async fn next_round(&mut self) -> String {
        self.round += 1;
        self.tenant.workarea(&self.workarea(), json!({})).await;
        self.hold("The gate opens at nine.", json!({})).await
    }

    async fn hold(&self, claim: &str, fields: Value) -> String {
        self.tenant.writer.remember(claim, with(json!({"workarea": self.workarea()}), fields)).await
    }

    /// The requests that approve each of the round's held claims, oldest first.
    async fn approvals(&self, dreamer: &User) -> Vec<(String, Value)> {
        let serves = dreamer.post("/v1/reviews/next", json!({"workarea": self.workarea()})).await;
        let approval = |serve: &Value| {
            let path = format!("/v1/reviews/{}/verdict", text(&serve["serve_id"]));
            (path, json!({"digest": serve["digest"], "decision": "approve"}))
        };
        list(&serves["items"]).iter().map(approval).collect()
    }

    async fn race(&self, start: Start, verdict: (&User, (String, Value)), rival: (&User, (String, Value))) -> Finish {
        // Both replicas have seen the state before the race, so the loser's is out of date.
        self.recalled().await;
        let send = async |side: usize, (user, (path, body)): (&User, (String, Value))| {
            user.at(&self.replicas[(self.round + side) % 2].url).try_post(&path, body).await
        };
        let (verdict, rival) = (send(0, verdict), send(1, rival));
        let (verdict, rival) = match start {
            Start::VerdictFirst => (verdict.await, rival.await),
            Start::RivalFirst => {
                let rival = rival.await;
                (verdict.await, rival)
            }
            Start::Together(lag) => {
                let late = async {
                    tokio::time::sleep(Duration::from_millis(lag)).await;
                    verdict.await
                };
                tokio::join!(late, rival)
            }
        };
        let journal = self.tenant.journal().await.iter().map(|entry| json!(entry)).collect();
        Finish { verdict: verdict.0, rival, journal }
    }

    /// What recall serves of this round, on which the replicas must agree.
    async fn recalled(&self) -> Vec<String> {
        let on = async |replica: &Replica| {
            let options = json!({"workarea": self.workarea(), "mode": "lexical"});
            self.tenant.reader.at(&replica.url).recall("gate", options).await
        };
        let (first, second) = tokio::join!(on(&self.replicas[0]), on(&self.replicas[1]));
        assert_eq!(first, second);
        first
    }

    async fn state(&self, id: &str) -> Value {
        self.tenant.writer.memory(id).await["state"].clone()
    }

    /// The claim is promoted and served if the verdict won, and else in this state and not served.
    async fn check_served(&self, id: &str, won: bool, otherwise: &str) {
        assert_eq!(self.state(id).await, if won { "promoted" } else { otherwise });
        assert_eq!(self.recalled().await, Vec::from_iter(won.then_some(id)));
    }
}

#[tokio::test]
async fn a_verdict_against_an_erasure_leaves_nothing() {
    let (mut track, database) = (Track::new().await, world().database().await);
    for start in starts() {
        let (id, Tenant { admin, dreamer, id: tenant, .. }) = (track.next_round().await, &track.tenant);
        let erase = (format!("/v1/memories/{id}/erase"), json!({"reason": "Asked for."}));
        let finish = track.race(start, (dreamer, track.approvals(dreamer).await.remove(0)), (admin, erase)).await;
        assert_eq!((finish.rival.0, &finish.rival.1["count"]), (200, &json!(1)));
        finish.verdict_won(start, &id, ("memory.erased", &id), 409);
        assert_eq!(admin.memory(&id).await["state"], "erased");
        assert!(track.recalled().await.is_empty() && !dreamer.sees(&id).await);
        for table in ["contents", "notes", "labels", "documents", "passages"] {
            let rows = format!("select from {table} where tenant = '{tenant}'");
            assert!(database.query(&rows, &[]).await.unwrap().is_empty(), "{table} after {start:?}");
        }
    }
}

#[tokio::test]
async fn nothing_promotes_after_a_freeze() {
    let mut track = Track::new().await;
    for start in starts() {
        let (id, Tenant { admin, dreamer, .. }) = (track.next_round().await, &track.tenant);
        let propose = async |to| {
            let path = format!("/v1/workareas/{}/transitions", track.workarea());
            text(&dreamer.post(&path, json!({"to": to})).await["id"]).to_owned()
        };
        admin.post(&format!("/v1/proposals/{}/ratify", propose("committed").await), json!({})).await;
        let proposal = propose("validated").await;
        let freeze = (format!("/v1/proposals/{proposal}/ratify"), json!({}));
        let finish = track.race(start, (dreamer, track.approvals(dreamer).await.remove(0)), (admin, freeze)).await;
        assert_eq!(finish.rival.0, 200);
        let won = finish.verdict_won(start, &id, ("proposal.ratified", &proposal), 409);
        track.check_served(&id, won, "held").await;
    }
}

#[tokio::test]
async fn a_revoked_key_promotes_nothing() {
    let mut track = Track::new().await;
    for start in starts() {
        let (id, Tenant { admin, dreamer, .. }) = (track.next_round().await, &track.tenant);
        let leaver = admin.issue("dreamer", "dreamer-2", "root").await;
        let revoke = (format!("/v1/keys/{}/revoke", leaver.key_id()), json!({}));
        let finish = track.race(start, (&leaver, track.approvals(&leaver).await.remove(0)), (admin, revoke)).await;
        assert_eq!(finish.rival.0, 200);
        let won = finish.verdict_won(start, &id, ("key.revoked", leaver.key_id()), 401);
        track.check_served(&id, won, "held").await;
        // The lease ends with the key, so another reviewer need not wait.
        assert_eq!(track.approvals(dreamer).await.len(), usize::from(!won));
    }
}

#[tokio::test]
async fn a_withdrawal_that_comes_too_late_is_a_correction() {
    let mut track = Track::new().await;
    for start in starts() {
        let (id, Tenant { writer, dreamer, .. }) = (track.next_round().await, &track.tenant);
        let withdraw = ("/v1/memories".to_owned(), json!({"text": "The gate opens at ten.", "supersedes": id}));
        let finish = track.race(start, (dreamer, track.approvals(dreamer).await.remove(0)), (writer, withdraw)).await;
        assert_eq!(finish.rival.0, 200, "{}", finish.rival.1);
        let new = text(&finish.rival.1["id"]);
        let won = finish.verdict_won(start, &id, ("memory.held", new), 409);
        track.check_served(&id, won, "superseded").await;
        assert_eq!(writer.memory(new).await["supersedes"], json!(won.then_some(&id)));

        let (path, approval) = track.approvals(dreamer).await.remove(0);
        dreamer.post(&path, approval).await;
        assert_eq!(track.recalled().await, [new]);
    }
}

#[tokio::test]
async fn of_two_corrections_only_the_first_promotes() {
    let mut track = Track::new().await;
    let other = track.tenant.admin.issue("dreamer", "dreamer-2", "root").await;
    for start in starts() {
        let (old, Tenant { writer, dreamer, .. }) = (track.next_round().await, &track.tenant);
        dreamer.approve_all().await;
        let ours = track.hold("The gate opens at ten.", json!({"supersedes": old})).await;
        let verdict = track.approvals(dreamer).await.remove(0);
        let theirs = track.hold("The gate opens at noon.", json!({"supersedes": old})).await;
        let finish = track.race(start, (dreamer, verdict), (&other, track.approvals(&other).await.remove(0))).await;

        let (winner, loser) = if finish.verdict == 200 { (&ours, &theirs) } else { (&theirs, &ours) };
        let won = finish.verdict_won(start, &ours, ("memory.overtaken", loser), 409);
        assert_eq!(finish.rival.0, if won { 409 } else { 200 });
        assert!(finish.position("memory.promoted", winner).is_some());
        assert_eq!(finish.position("memory.promoted", loser), None);
        assert_eq!(track.recalled().await, [winner.as_str()]);
        assert_eq!(track.state(loser).await, "rejected");
        assert_eq!(writer.memory(&old).await["superseded_by"], *winner);
    }
}
