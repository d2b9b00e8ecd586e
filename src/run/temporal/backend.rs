//! Connects to the place that `--store` names: a folder, or a prefix in an S3 bucket. It does not know what is kept
//! there.

use std::sync::Arc;

use anyhow::{Result, ensure};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use crate::run::credentials::Credentials;

/// The time limit for one part of an upload, or for a whole download. Other requests keep the client's own, of 30 s.
const TRANSFER_TIMEOUT: &str = "1h";
/// A request is repeated for longer than this by the store's own wait, which tells the user.
const MAX_SILENT_RETRIES: usize = 2;

#[derive(Debug, Clone)]
pub struct Backend {
    /// For short requests.
    pub objects: Arc<dyn ObjectStore>,
    /// For files of any size.
    pub transfers: Arc<dyn ObjectStore>,
}

impl Backend {
    pub fn folder(path: &str) -> Result<Self> {
        let objects: Arc<dyn ObjectStore> = Arc::new(LocalFileSystem::new_with_prefix(path)?);
        Ok(Self { transfers: objects.clone(), objects })
    }

    /// The address and the keys come from the `AWS_` variables.
    pub fn s3(location: &str, credentials: &Credentials) -> Result<Self> {
        let place = location.strip_prefix("s3://").unwrap_or_default();
        ensure!(!place.is_empty() && !place.contains(['@', '?']), "write --store as a folder or s3://BUCKET/PREFIX");
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let retry = RetryConfig { max_retries: MAX_SILENT_RETRIES, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
        ensure!(
            credentials.get("AWS_PROFILE").is_none()
                || builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some(),
            "AWS_PROFILE is set, but gilnun reads no profile. Put its keys in the environment with \
            `eval \"$(aws configure export-credentials --format env)\"`, or unset it to use this machine's role"
        );
        let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
        if endpoints.iter().filter_map(|key| builder.get_config_value(key)).any(|url| url.starts_with("http://")) {
            builder = builder.with_allow_http(true);
        }
        let patient =
            builder.clone().with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TRANSFER_TIMEOUT);
        let prefix = Key::parse(prefix)?;
        Ok(Self {
            objects: Arc::new(PrefixStore::new(builder.build()?, prefix.clone())),
            transfers: Arc::new(PrefixStore::new(patient.build()?, prefix)),
        })
    }
}
