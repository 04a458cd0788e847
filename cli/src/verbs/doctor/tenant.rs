//! What a tenant's key can see to be wrong.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use oml_api::{Client, keys::Key, reviews::StuckQueue};
use oml_domain::{Role, Timestamp, review::Obstacle};

use super::Report;
use crate::{out, pages};

const EXPIRY_NOTICE: Duration = Duration::from_secs(14 * 24 * 3600);
const LAKE_LAG: f64 = 300.0;
/// How long the indexer is given to show that it works.
const INDEXER_PATIENCE: Duration = Duration::from_secs(10);

pub async fn examine(client: &Client, report: &mut Report) -> Result<()> {
    let own = client.me().await?.key;
    report.checked.push("the key");
    if own.role != Role::Admin {
        expiry(&own, report);
        out::note("With an admin's key, it also checks the queues, the other keys and the backlogs.");
        return Ok(());
    }
    client.stuck_reviews().await?.iter().for_each(|stuck| queue(stuck, report));
    pages::all(None, async |paging| client.keys(&paging).await).await?.iter().for_each(|key| expiry(key, report));

    let status = client.status().await?;
    if status.lake_lag_seconds > LAKE_LAG {
        let what = format!("The lake is {:.0} s behind, by {} entries.", status.lake_lag_seconds, status.lake_pending);
        report.problem(what, "Start the cell's `oml-lakewriter`, or see its log for why the object store refuses it.");
    }
    if status.lake_set_aside > 0 {
        let what = format!("{} rows could not be written to the lake.", status.lake_set_aside);
        report.warning(what, "The lakewriter's log names them. The journal has them whole.");
    }
    let moves = async {
        let mut before = status.index_pending;
        while let now = client.status().await?.index_pending
            && now >= std::mem::replace(&mut before, now)
        {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        anyhow::Ok(())
    };
    if status.index_pending > 0 && tokio::time::timeout(INDEXER_PATIENCE, moves).await.ok().transpose()?.is_none() {
        let what = format!("{} passages wait for vectors, so only their words find them.", status.index_pending);
        report.problem(what, "Start the cell's `oml-indexer` with the server's model, or see its log.");
    }
    report.checked.extend(["the review queues", "the other keys", "the indexer", "the lake"]);
    Ok(())
}

fn queue(StuckQueue { workarea, obstacle, claims, oldest }: &StuckQueue, report: &mut Report) {
    let (why, whom, option) = match obstacle {
        Obstacle::NoReviewer => ("no live dreamer key reaches them", "Issue a reviewer's key", ""),
        Obstacle::NotIndependent => {
            ("every dreamer key is of their authors or their authors' crews", "Issue a key to someone else", "")
        }
        Obstacle::TooFewReviewers => {
            ("too few principals may approve them", "Lower `approvals`, or add a reviewer", "")
        }
        Obstacle::NoPerson => {
            ("they need a person's approval, and no person's key may give it", "Issue one", " --human")
        }
    };
    report.problem(
        format!("Held claims in `{workarea}` can never be promoted ({claims}, the oldest {oldest}): {why}."),
        format!("{whom}: `oml key issue NAME --role dreamer --grant {workarea}{option}`."),
    );
}

fn expiry(key: &Key, report: &mut Report) {
    let soon = Timestamp::from(SystemTime::now() + EXPIRY_NOTICE);
    if let Some(end) = key.expires_at.filter(|end| key.live && *end < soon) {
        let what = format!("The {} key of {} ends at {}.", key.role.as_str(), key.principal, out::time(end));
        report.warning(what, "If it is still needed, issue its successor with `oml key issue`.");
    }
}
