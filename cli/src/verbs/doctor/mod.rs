//! `oml doctor`: what is wrong, as far as the keys at hand can see, and what to do about it.

mod fleet;
mod tenant;

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use oml_api::{Client, ClientError};
use reqwest::{Method, Url, header::DATE};
use serde::Serialize;

use crate::{app::App, connect::Role, failure::explain, out};

const CLOCKS_WITHIN: Duration = Duration::from_secs(30);
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

#[derive(Serialize)]
struct Finding {
    /// Otherwise a warning.
    is_problem: bool,
    what: String,
    fix: String,
}

#[derive(Default, Serialize)]
struct Report {
    checked: Vec<&'static str>,
    findings: Vec<Finding>,
}

impl Report {
    fn problem(&mut self, what: impl ToString, fix: impl ToString) {
        self.findings.push(Finding { is_problem: true, what: what.to_string(), fix: fix.to_string() });
    }

    fn warning(&mut self, what: impl ToString, fix: impl ToString) {
        self.findings.push(Finding { is_problem: false, what: what.to_string(), fix: fix.to_string() });
    }

    fn failed(&mut self, error: &ClientError) {
        let fix = match error {
            ClientError::Refused(problem) if problem.status == 401 => "Ask an admin for a new key: `oml key issue`.",
            ClientError::Refused(_) => "Have an operator run `oml doctor` with an operator's key.",
            _ => "Check the URL with `oml whoami`, and that the router is running.",
        };
        self.problem(explain(error), fix);
    }
}

pub async fn run(app: &App) -> Result<()> {
    let mut report = Report::default();
    // Of `oml dev`'s keys it takes both that see most. Any other key is the same each time.
    let mut keys: Vec<_> =
        [Role::Admin, Role::Operator].into_iter().flat_map(|role| app.connection.open(role)).collect();
    keys.dedup_by_key(|(_, key)| key.id());
    if keys.is_empty() {
        keys.push(app.connection.open(Role::Reader)?);
    }
    let examine = async {
        router(&keys[0].0, &mut report).await?;
        for (client, key) in &keys {
            match key.tenant() {
                Some(_) => tenant::examine(client, &mut report).await?,
                None => fleet::examine(client, &mut report).await?,
            }
        }
        anyhow::Ok(())
    };
    if let Err(error) = examine.await {
        report.failed(&error.downcast()?);
    }
    app.show(&report, print)?;
    ensure!(report.findings.iter().all(|finding| !finding.is_problem), "There are problems.");
    Ok(())
}

async fn router(client: &Client, report: &mut Report) -> Result<(), ClientError> {
    let answer = Client::send(client.request(Method::GET, "/readyz").timeout(ANSWER_WITHIN)).await?;
    report.checked.push("the router");
    let theirs = answer.headers().get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    let apart = theirs.map(|theirs| SystemTime::now().duration_since(theirs).unwrap_or_else(|ahead| ahead.duration()));
    if let Some(apart) = apart.filter(|apart| *apart > CLOCKS_WITHIN) {
        let what = format!("This machine's clock and the router's are {} s apart.", apart.as_secs());
        report.warning(what, "Synchronise both, since keys, leases and retention end by the clock.");
    }
    if is_exposed(answer.url()) {
        report.warning("The key crosses the network unencrypted.", "Give the router --tls-cert, and use https://.");
    }
    Ok(())
}

fn is_exposed(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    };
    url.scheme() == "http" && !is_local
}

fn print(Report { checked, findings }: &Report) -> Result<()> {
    for Finding { is_problem, what, fix } in findings {
        out::line(format_args!("{} {what}", if *is_problem { "problem:" } else { "warning:" }))?;
        out::line(format_args!("    fix: {fix}"))?;
    }
    if checked.is_empty() {
        return Ok(());
    }
    let verdict = if findings.is_empty() { " All is well." } else { "" };
    out::line(format_args!("Checked {}.{verdict}", out::joined(checked)))
}
