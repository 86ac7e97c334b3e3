//! Where CSV parts are kept: a local folder, or S3.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use object_store::{
    ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, local::LocalFileSystem,
    path::Path,
};
use secrecy::ExposeSecret;

use crate::platform::{
    Error, Result,
    settings::{S3, Settings},
};

#[derive(Clone)]
pub struct PartStore {
    objects: Arc<dyn ObjectStore>,
    namespace: String,
}

impl PartStore {
    pub fn new(settings: &Settings) -> Result<Self> {
        let objects: Arc<dyn ObjectStore> = match &settings.indexing.s3 {
            Some(s3) => Arc::new(bucket(s3)?),
            None => {
                let folder = settings.state_dir.join("parts");
                let unusable = |why: String| {
                    Error::setting(
                        "state_dir",
                        format!("cannot use {}: {why}", folder.display()),
                    )
                };
                std::fs::create_dir_all(&folder).map_err(|error| unusable(error.to_string()))?;
                let files = LocalFileSystem::new_with_prefix(&folder)
                    .map_err(|error| unusable(error.to_string()))?;
                Arc::new(files.with_automatic_cleanup(true))
            }
        };
        Ok(Self {
            objects,
            namespace: settings.namespace.to_string(),
        })
    }

    fn folder(&self, run: i64) -> String {
        format!("{}/rebuild-{run}", self.namespace)
    }

    fn path(&self, run: i64, part: i32) -> Path {
        format!("{}/part-{part:06}.csv", self.folder(run)).into()
    }

    /// Writes, reads and deletes a part of a run that never exists.
    pub async fn probe(&self) -> Result<()> {
        self.put(0, 0, Vec::new()).await?;
        self.get(0, 0).await?;
        self.delete_run(0).await
    }

    pub(super) async fn put(&self, run: i64, part: i32, csv: Vec<u8>) -> Result<()> {
        self.objects
            .put(&self.path(run, part), csv.into())
            .await
            .map(drop)
            .map_err(failed)
    }

    pub(super) async fn get(&self, run: i64, part: i32) -> Result<Vec<u8>> {
        Ok(self
            .objects
            .get(&self.path(run, part))
            .await
            .map_err(failed)?
            .bytes()
            .await
            .map_err(failed)?
            .into())
    }

    pub(in crate::indexing) async fn delete_run(&self, run: i64) -> Result<()> {
        let paths = self
            .objects
            .list(Some(&self.folder(run).into()))
            .map_ok(|object| object.location);
        self.objects
            .delete_stream(paths.boxed())
            .try_for_each(async |_| Ok(()))
            .await
            .map_err(failed)
    }
}

fn bucket(s3: &S3) -> Result<impl ObjectStore + use<>> {
    let retry = RetryConfig {
        max_retries: 2,
        ..RetryConfig::default()
    };
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&s3.bucket)
        .with_region(&s3.region)
        .with_retry(retry);
    if let Some(endpoint) = &s3.endpoint {
        builder = builder
            .with_endpoint(endpoint)
            .with_allow_http(endpoint.starts_with("http://"));
    }
    match (&s3.access_key_id, &s3.secret_access_key) {
        _ if s3.bucket.is_empty() => {
            return Err(Error::setting("indexing.s3.bucket", "it is not set"));
        }
        (Some(id), Some(secret)) => {
            builder = builder
                .with_access_key_id(id.expose_secret())
                .with_secret_access_key(secret.expose_secret())
        }
        // With no keys the client would ask the cloud's metadata address, which must be a choice and not an accident.
        _ if !s3.instance_credentials => {
            return Err(Error::setting(
                "indexing.s3",
                "set access_key_id and secret_access_key, or instance_credentials = true",
            ));
        }
        _ => {}
    }
    builder
        .build()
        .map_err(|error| Error::setting("indexing.s3", error))
}

fn failed(error: object_store::Error) -> Error {
    match error {
        object_store::Error::NotFound { path, .. } => Error::fault(format!(
            "part {path} or its bucket is missing; all indexing workers must share one state_dir, or use S3"
        )),
        other => Error::outage(format!("part storage: {other}")),
    }
}
