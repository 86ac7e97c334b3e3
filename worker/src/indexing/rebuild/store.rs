//! Where parts are kept: a local folder, or S3.

use std::{path::Path as Folder, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
    local::LocalFileSystem,
    path::Path,
};
use secrecy::ExposeSecret;

use super::ids::{PartId, RebuildId};
use crate::platform::{
    Error, Result,
    settings::{S3, Settings},
};

/// The time allowed for a request to S3.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct PartStore {
    objects: Arc<dyn ObjectStore>,
    namespace: String,
}

impl PartStore {
    pub fn new(settings: &Settings) -> Result<Self> {
        let objects: Arc<dyn ObjectStore> = match &settings.indexing.s3 {
            Some(s3) => Arc::new(bucket(s3)?),
            None => Arc::new(local(&settings.state_dir.join("parts"))?),
        };
        Ok(Self {
            objects,
            namespace: settings.namespace.to_string(),
        })
    }

    /// Writes, reads and deletes a part of run 0, which never exists.
    pub async fn probe(&self) -> Result<()> {
        let part = PartId {
            run: RebuildId(0),
            number: 0,
        };
        self.put(part, Vec::new()).await?;
        self.get(part).await?;
        self.delete_run(part.run).await
    }

    pub(super) async fn put(&self, part: PartId, csv: Vec<u8>) -> Result<()> {
        self.objects
            .put(&self.path(part), csv.into())
            .await
            .map_err(failed)?;
        Ok(())
    }

    pub(super) async fn get(&self, part: PartId) -> Result<Vec<u8>> {
        let object = self.objects.get(&self.path(part)).await.map_err(failed)?;
        let bytes = object.bytes().await.map_err(failed)?;
        Ok(bytes.into())
    }

    pub(in crate::indexing) async fn delete_run(&self, run: RebuildId) -> Result<()> {
        let objects = self.objects.list(Some(&self.folder(run).into()));
        let paths = objects.map_ok(|object| object.location).boxed();
        let deletions = self.objects.delete_stream(paths);
        deletions
            .try_for_each(async |_| Ok(()))
            .await
            .map_err(failed)
    }

    fn folder(&self, run: RebuildId) -> String {
        format!("{}/rebuild-{run}", self.namespace)
    }

    fn path(&self, part: PartId) -> Path {
        format!("{}/part-{:06}.csv", self.folder(part.run), part.number).into()
    }
}

fn local(folder: &Folder) -> Result<LocalFileSystem> {
    let unusable = |why: &dyn std::error::Error| {
        Error::setting(
            "state_dir",
            format!("cannot use {}: {why}", folder.display()),
        )
    };
    std::fs::create_dir_all(folder).map_err(|error| unusable(&error).caused_by(error))?;
    let files = LocalFileSystem::new_with_prefix(folder)
        .map_err(|error| unusable(&error).caused_by(error))?;
    Ok(files.with_automatic_cleanup(true))
}

fn bucket(s3: &S3) -> Result<AmazonS3> {
    if s3.bucket.is_empty() {
        return Err(Error::setting("indexing.s3.bucket", "it is not set"));
    }
    // The task that calls retries too, and shows the outage meanwhile.
    let retry = RetryConfig {
        max_retries: 2,
        retry_timeout: TIMEOUT,
        ..RetryConfig::default()
    };
    // An idle connection may have fallen silent, and requests are too few to need one.
    let client = ClientOptions::new()
        .with_timeout(TIMEOUT)
        .with_pool_max_idle_per_host(0);
    let keys = s3.access_key_id.as_ref().zip(s3.secret_access_key.as_ref());
    let builder = match keys {
        Some((id, secret)) => AmazonS3Builder::new()
            .with_access_key_id(id.expose_secret())
            .with_secret_access_key(secret.expose_secret()),
        // EKS and ECS name their roles in the environment.
        None if s3.instance_credentials => AmazonS3Builder::from_env(),
        // With no keys the client would ask the cloud's metadata address, which must be a choice
        // and not an accident.
        None => {
            let why = "set access_key_id and secret_access_key, or instance_credentials = true";
            return Err(Error::setting("indexing.s3", why));
        }
    };
    let mut builder = builder
        .with_bucket_name(&s3.bucket)
        .with_region(&s3.region)
        .with_client_options(client)
        .with_retry(retry);
    if let Some(endpoint) = &s3.endpoint {
        builder = builder
            .with_endpoint(endpoint)
            .with_allow_http(endpoint.starts_with("http://"));
    }
    builder
        .build()
        .map_err(|error| Error::setting("indexing.s3", &error).caused_by(error))
}

fn failed(error: object_store::Error) -> Error {
    let ours = match &error {
        object_store::Error::NotFound { path, .. } => Error::fault(format!(
            "part {path} or its bucket is missing; \
             all indexing workers must share one state_dir, or use S3"
        )),
        other => Error::outage(format!("part storage: {other}")),
    };
    ours.caused_by(error)
}
