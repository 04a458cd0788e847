//! `oml audit reviewers`.

use std::num::NonZeroUsize;

use anyhow::Result;
use oml_api::reports::{MutualPair, ReviewerRecord, Reviewers, ReviewersQuery};
use oml_domain::Timestamp;

use super::exposure::heading;
use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only the verdicts from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// The most items in each list, up to 1,000 [default: 1,000]
    #[arg(short = 'n', long)]
    limit: Option<NonZeroUsize>,
}

pub async fn run(app: &App, Args { since, limit }: Args) -> Result<()> {
    let query = ReviewersQuery { since, limit: limit.map(usize::from) };
    app.show(&app.client(Role::Admin)?.reviewers(&query).await?, print)
}

fn print(Reviewers { reviewers, pairs, cut }: &Reviewers) -> Result<()> {
    if reviewers.is_empty() {
        out::note("No verdicts.");
        return Ok(());
    }
    let is_cut = |name| cut.iter().any(|list| list == name);
    heading("Reviewers", reviewers.len(), is_cut("reviewers"))?;
    let mut table = Table::new(&["reviewer", "approved", "rejected", "approval rate"]);
    for ReviewerRecord { principal, approved, rejected, approval_rate } in reviewers {
        table.row(&[principal, approved, rejected, &format_args!("{:.1}%", 100.0 * approval_rate)]);
    }
    table.print()?;
    out::line("")?;
    heading("Pairs who approve each other", pairs.len(), is_cut("pairs"))?;
    if pairs.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(&["first", "second", "first approved", "second approved"]);
    for MutualPair { first, second, first_approved, second_approved } in pairs {
        table.row(&[first, second, first_approved, second_approved]);
    }
    table.print()
}
