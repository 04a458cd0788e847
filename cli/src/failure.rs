//! Telling the user why a command failed.

use std::process::ExitCode;

use oml_api::ClientError;
use oml_domain::Code;
use serde_json::json;

use crate::{app::App, out};

pub fn report(app: &App, error: &anyhow::Error) -> ExitCode {
    if error.is::<out::Closed>() {
        return ExitCode::SUCCESS;
    }
    let call = error.downcast_ref::<ClientError>();
    let detail = call.map_or_else(|| format!("{error:#}"), explain);
    let problem = match call {
        Some(ClientError::Refused(problem)) => Some(problem),
        _ => None,
    };
    if app.json {
        out::json_note(&json!({"error": problem.map_or_else(|| json!({"detail": detail}), |problem| json!(problem))}));
        return ExitCode::FAILURE;
    }
    for (number, line) in detail.lines().enumerate() {
        out::note(format_args!("{:7}{line}", if number == 0 { "error:" } else { "" }));
    }
    if problem.is_some_and(|problem| matches!(problem.code, Code::BadKey | Code::Forbidden))
        && let Some(source) = app.connection.source()
    {
        out::note(format_args!("The key came from {source}."));
    }
    ExitCode::FAILURE
}

/// Why a call failed, and what to do about it.
pub fn explain(error: &ClientError) -> String {
    let transport = match error {
        ClientError::Refused(problem) => return problem.detail.clone(),
        ClientError::Foreign(status) => {
            return format!("The answer (status {status}) is not from Open Memory Lab. Check the URL.");
        }
        ClientError::Transport(transport) => transport,
    };
    let cause = anyhow::Chain::new(transport).last().map(ToString::to_string).unwrap_or_default();
    let server = transport.url().map_or_else(|| "the server".to_owned(), |url| url.origin().ascii_serialization());
    if transport.is_connect() {
        format!("Cannot reach {server}: {cause}. Start a local server with `oml dev`, or name another with --url.")
    } else if transport.is_builder() {
        format!("The request cannot be sent: {cause}.")
    } else if transport.is_decode() {
        format!(
            "The answer from {server} cannot be read: {cause}. Check the URL, and that `oml` is as new as the server."
        )
    } else {
        format!("No answer came from {server}: {cause}. The request may or may not have been carried out.")
    }
}
