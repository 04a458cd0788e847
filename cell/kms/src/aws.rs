//! A root key in AWS KMS. Each call names its tenant in the encryption context, so CloudTrail and key policies see it.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use aws_config::{BehaviorVersion, Region, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_kms::{
    Client,
    config::Credentials,
    error::{DisplayErrorContext, ProvideErrorMetadata, SdkError},
};
use oml_app::{Error, Result, ports::Kms};
use oml_domain::TenantId;
use zeroize::Zeroizing;

/// Begins what this has wrapped, so that no call is spent on another kind's.
const FORMAT: &[u8] = b"aws-kms 1\n";
const CONTEXT: &str = "oml:tenant";
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// After a call that got no answer, others fail at once for this long. Each would hold a database connection.
const REST: Duration = Duration::from_secs(3);

pub struct AwsKms {
    client: Client,
    key: String,
    resting_until: Mutex<Option<Instant>>,
}

impl AwsKms {
    /// `setting` is a key's id, alias or ARN, and then any options as in a URL. The rest comes from AWS's usual sources.
    pub async fn open(setting: &str) -> Result<Self> {
        let (key, options) = setting.split_once('?').unwrap_or((setting, ""));
        let mut options: HashMap<_, _> = url::form_urlencoded::parse(options.as_bytes()).into_owned().collect();
        let timeouts = TimeoutConfig::builder().operation_timeout(ANSWER_WITHIN).build();
        let retry = RetryConfig::standard().with_max_attempts(2).with_initial_backoff(Duration::from_millis(50));
        let mut loader = aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts).retry_config(retry);
        if let Some(region) =
            options.remove("region").or_else(|| Some(key.strip_prefix("arn:")?.split(':').nth(2)?.to_owned()))
        {
            loader = loader.region(Region::new(region));
        }
        if let Some(endpoint) = options.remove("endpoint") {
            loader = loader.endpoint_url(endpoint);
        }
        if let Some(id) = options.remove("access_key_id") {
            let secret = options.remove("secret_access_key").unwrap_or_default();
            loader = loader.credentials_provider(Credentials::new(id, secret, None, None, "oml"));
        }
        if key.is_empty() || !options.is_empty() {
            return Err(Error::broken(
                "a root key in AWS is aws-kms:KEY, with the options region, endpoint, access_key_id and secret_access_key",
            ));
        }
        Ok(Self { client: Client::new(&loader.load().await), key: key.to_owned(), resting_until: Mutex::default() })
    }

    async fn call<T, E, R>(&self, call: impl Future<Output = Result<T, SdkError<E, R>>>) -> Result<T>
    where
        E: std::error::Error + ProvideErrorMetadata + 'static,
        R: std::fmt::Debug,
    {
        let resting = || self.resting_until.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(until) = &mut *resting() {
            if Instant::now() < *until {
                return Err(Error::Unavailable("AWS KMS did not answer a moment ago".to_owned()));
            }
            // This call finds out whether it is back, and the others go on failing fast.
            *until = Instant::now() + REST;
        }
        let outcome = call.await;
        *resting() =
            outcome.as_ref().is_err_and(|error| error.as_service_error().is_none()).then(|| Instant::now() + REST);
        outcome.map_err(|error| match error.code() {
            Some("IncorrectKeyException" | "InvalidCiphertextException") => {
                Error::broken("another root key wrapped this")
            }
            Some(code) => Error::Unavailable(format!("AWS KMS: {code}: {}", error.message().unwrap_or_default())),
            None => Error::Unavailable(format!("AWS KMS: {:.300}", DisplayErrorContext(error).to_string())),
        })
    }
}

#[async_trait]
impl Kms for AwsKms {
    async fn wrap(&self, tenant: TenantId, key: &[u8]) -> Result<Vec<u8>> {
        let request = self.client.encrypt().key_id(&self.key).encryption_context(CONTEXT, tenant.to_string());
        let wrapped = self.call(request.plaintext(key.into()).send()).await?.ciphertext_blob;
        Ok([FORMAT, wrapped.ok_or_else(|| Error::broken("AWS KMS gave no ciphertext"))?.as_ref()].concat())
    }

    async fn unwrap(&self, tenant: TenantId, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let wrapped = wrapped.strip_prefix(FORMAT).ok_or_else(|| Error::broken("another root key wrapped this"))?;
        let request = self.client.decrypt().key_id(&self.key).encryption_context(CONTEXT, tenant.to_string());
        let key = self.call(request.ciphertext_blob(wrapped.into()).send()).await?.plaintext;
        Ok(key.ok_or_else(|| Error::broken("AWS KMS gave no key"))?.into_inner().into())
    }
}
