//! Finds a model's files, downloading them from the hub once.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{fs, io::AsyncWriteExt};

use super::ModelSpec;
use crate::platform::{Error, Result, settings::Settings};

const FILES: [&str; 4] = [
    "config.json",
    "tokenizer.json",
    "1_Pooling/config.json",
    "model.safetensors",
];

pub async fn folder(
    settings: &Settings,
    spec: &ModelSpec,
    progress: impl Fn(&str),
) -> Result<PathBuf> {
    if spec.model.starts_with(['/', '.']) {
        return Ok(spec.model.clone().into());
    }
    let folder = settings
        .state_dir
        .join("models")
        .join(format!("{}@{}", spec.model, spec.revision).replace('/', "--"));
    for file in FILES.iter().filter(|file| !folder.join(file).exists()) {
        let url = format!(
            "{}/{}/resolve/{}/{file}",
            settings.embedder.hub_url.trim_end_matches('/'),
            spec.model,
            spec.revision
        );
        let (path, part) = (
            folder.join(file),
            folder.join(format!("{file}.{}.part", std::process::id())),
        );
        if let Err(error) = fetch(&url, &part, &path, |megabytes| {
            progress(&format!("downloading {file}: {megabytes} MB"))
        })
        .await
        {
            let _ = fs::remove_file(&part).await;
            return Err(Error::outage(format!(
                "cannot download {file} to {}: {}",
                folder.display(),
                Error::chain(&*error)
            )));
        }
    }
    Ok(folder)
}

async fn fetch(
    url: &str,
    part: &Path,
    path: &Path,
    progress: impl Fn(usize),
) -> anyhow::Result<()> {
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_secs(80));
    let mut response = client.build()?.get(url).send().await?.error_for_status()?;
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let (mut file, mut bytes) = (fs::File::create(part).await?, 0);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk).await?;
        bytes += chunk.len();
        progress(bytes / 1_000_000);
    }
    file.sync_all().await?;
    Ok(fs::rename(part, path).await?)
}
