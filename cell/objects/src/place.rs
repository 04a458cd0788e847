//! Where objects are kept: a folder, or a prefix in an S3 bucket.

use std::{fmt, path::PathBuf, str::FromStr, time::Duration};

use url::Url;

/// The store's own tries end well before a request's patience does.
pub const RETRIES: (usize, Duration) = (2, Duration::from_secs(5));

#[derive(Clone)]
pub enum Place {
    Folder(PathBuf),
    /// `options` are object_store's, and come after those in the `AWS_…` variables.
    Bucket {
        bucket: String,
        prefix: String,
        options: Vec<(String, String)>,
    },
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.is_empty() && !text.contains("://") {
            return Ok(Self::Folder(text.into()));
        }
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "s3" && url.username().is_empty() && url.port().is_none());
        let place = url.and_then(|url| {
            let prefix = object_store::path::Path::from_url_path(url.path()).ok()?.to_string();
            let is_plain = url.query_pairs().any(|(key, value)| key == "endpoint" && value.starts_with("http://"));
            let defaults = [("connect_timeout", "2s"), ("timeout", "120s")]
                .into_iter()
                .chain(is_plain.then_some(("allow_http", "true")));
            let options =
                defaults.map(|(key, value)| (key.to_owned(), value.to_owned())).chain(url.query_pairs().into_owned());
            Some(Self::Bucket { bucket: url.host_str()?.to_owned(), prefix, options: options.collect() })
        });
        place.ok_or_else(|| {
            "give a folder, or s3://BUCKET/PREFIX with options such as ?endpoint=URL&region=NAME".to_owned()
        })
    }
}

/// Without the options, which may hold a secret.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Bucket { bucket, prefix, .. } => write!(f, "s3://{bucket}/{prefix}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_a_folder_or_an_s3_url_and_shows_no_secret() {
        for (given, shown) in
            [("my lake", "my lake"), ("s3://b", "s3://b/"), ("s3://b/a%20b/c/?secret_access_key=x", "s3://b/a b/c")]
        {
            assert_eq!(given.parse::<Place>().unwrap().to_string(), shown);
        }
        for given in ["", "gs://b", "s3://", "s3://key:secret@b", "s3://minio:9000/b", "https://b.example"] {
            assert!(given.parse::<Place>().is_err(), "{given}");
        }
    }
}
