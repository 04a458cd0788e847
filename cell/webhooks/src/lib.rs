//! Journal entries as CloudEvents 1.0 over HTTP, signed as Standard Webhooks.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_lc_rs::hmac;
use base64::prelude::*;
use oml_api::crypto::{random, sha256};
use oml_app::{
    Error,
    ports::{Exporter, Heading, JournalRow, Target},
};
use oml_domain::{Refusal, Timestamp};
use serde::Serialize;
use serde_json::value::RawValue;
use url::{Origin, Url};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const LONGEST_URL: usize = 2048;
const SECRET_PREFIX: &str = "whsec_";

pub struct Webhooks {
    allowed: Vec<Origin>,
    /// `None` if nothing is allowed, which spares loading the system's roots.
    http: Option<reqwest::Client>,
}

impl Webhooks {
    /// It calls only URLs with the scheme, host and port of one of these, and follows no redirect.
    pub fn new(origins: &[Url]) -> Result<Self, Error> {
        let is_origin = |url: &&Url| {
            ["http", "https"].contains(&url.scheme()) && url.path() == "/" && !url.as_str().contains(['?', '*'])
        };
        if let Some(other) = origins.iter().find(|url| !is_origin(url)) {
            return Err(Error::broken(format_args!("a webhook origin is http(s)://HOST or HOST:PORT, unlike {other}")));
        }
        let client = || {
            reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .timeout(ANSWER_WITHIN)
                .build()
        };
        let http = origins.first().map(|_| client()).transpose().map_err(Error::broken)?;
        Ok(Self { allowed: origins.iter().map(Url::origin).collect(), http })
    }

    fn check(&self, url: &str) -> Result<(Url, &reqwest::Client), String> {
        let parsed = Url::parse(url)
            .ok()
            .filter(|parsed| url.len() <= LONGEST_URL && ["http", "https"].contains(&parsed.scheme()));
        let url = parsed.ok_or_else(|| format!("It is not an HTTP URL of at most {LONGEST_URL} bytes."))?;
        match self.http.as_ref().filter(|_| self.allowed.contains(&url.origin())) {
            Some(http) => Ok((url, http)),
            None => Err(format!(
                "The cell's operator has not allowed {} in `--webhook-origins`.",
                url.origin().ascii_serialization()
            )),
        }
    }
}

#[derive(Serialize)]
struct CloudEvent<'a> {
    specversion: &'static str,
    /// The entry's hash, since a restore can give its position to another.
    id: String,
    source: String,
    #[serde(rename = "type")]
    kind: String,
    time: Timestamp,
    /// The sequence extension, whose values sort as text.
    sequence: String,
    datacontenttype: &'static str,
    /// The cell's signature over `data`, which is the entry's text as it was signed.
    omlsignature: String,
    data: &'a RawValue,
}

fn event((Heading { tenant, at, kind, .. }, row): &(Heading, JournalRow)) -> serde_json::Result<CloudEvent<'_>> {
    Ok(CloudEvent {
        specversion: "1.0",
        id: oml_api::journal::entry_hash(&row.event).to_string(),
        source: format!("/tenants/{tenant}"),
        kind: format!("oml.{kind}"),
        time: *at,
        sequence: format!("{:019}", row.seq),
        datacontenttype: "application/json",
        omlsignature: BASE64_STANDARD.encode(&row.signature),
        data: serde_json::from_str(&row.event)?,
    })
}

fn signature(secret: &str, id: &str, seconds: i64, body: &str) -> String {
    let key = BASE64_STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX)).unwrap_or_default();
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{seconds}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

#[async_trait]
impl Exporter for Webhooks {
    fn admit(&self, url: &str) -> Result<String, Refusal> {
        self.check(url).map_err(|why| Refusal::invalid(format!("`url`: {why}")))?;
        Ok(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(random::<32>())))
    }

    async fn send(&self, target: &Target, entries: &[(Heading, JournalRow)]) -> Result<(), String> {
        let (url, http) = self.check(&target.url)?;
        let body = entries.iter().map(event).collect::<Result<Vec<_>, _>>().and_then(|events| match &events[..] {
            [event] if !target.batch => Ok(("application/cloudevents+json", serde_json::to_string(event)?)),
            events => Ok(("application/cloudevents-batch+json", serde_json::to_string(events)?)),
        });
        let (media_type, body) = body.map_err(|_| "An entry cannot be read.")?;
        let (id, seconds) = (
            format!("msg_{:.32}", sha256(&[body.as_bytes()]).to_string()),
            Timestamp::from(SystemTime::now()).micros() / 1_000_000,
        );
        let request = http
            .post(url)
            .header("content-type", media_type)
            .header("webhook-signature", signature(&target.secret, &id, seconds, &body));
        match request.header("webhook-id", id).header("webhook-timestamp", seconds).body(body).send().await {
            Ok(answer) if answer.status().is_success() => Ok(()),
            Ok(answer) => Err(format!("It answered with status {}.", answer.status().as_u16())),
            Err(error) if error.is_timeout() => Err(format!("It did not answer within {} s.", ANSWER_WITHIN.as_secs())),
            Err(_) => Err("It cannot be reached, or its certificate is not trusted.".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_operators_origins_are_admitted() {
        let webhooks = Webhooks::new(&["https://hooks.example".parse().unwrap()]).unwrap();
        for url in ["https://hooks.example/a?b", "HTTPS://Hooks.Example:443/"] {
            assert!(webhooks.admit(url).is_ok(), "{url}");
        }
        for url in [
            "",
            "http://hooks.example",
            "https://hooks.example:8443",
            "https://hooks.example.org",
            "https://hooks.example@other.example",
            "blob:https://hooks.example/a",
        ] {
            assert!(webhooks.admit(url).is_err(), "{url}");
        }
        assert!(Webhooks::new(&[]).unwrap().admit("https://hooks.example").is_err());
        assert!(Webhooks::new(&["https://hooks.example/only-this-path".parse().unwrap()]).is_err());
    }
}
