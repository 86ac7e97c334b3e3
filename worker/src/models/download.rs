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
/// The list of a model's layers. Release 0.1 did not download it.
pub const LAYERS: &str = "modules.json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest silence in a download. The whole of one may take any time.
const READ_TIMEOUT: Duration = Duration::from_secs(80);
const MEGABYTE: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Hub(#[from] reqwest::Error),
    #[error(transparent)]
    Disk(#[from] std::io::Error),
}

/// The folder that has all of a model's files. `progress` is told how each download is going.
pub async fn folder(
    settings: &Settings,
    spec: &ModelSpec,
    progress: impl Fn(&str),
) -> Result<PathBuf> {
    let folder = place(settings, spec);
    if names_a_folder(spec) {
        return Ok(folder);
    }
    let ModelSpec {
        model, revision, ..
    } = spec;
    let hub = settings.embedder.hub_url.trim_end_matches('/');
    let ensure = async |file| match folder.join(file).exists() {
        true => Ok(()),
        false => {
            let url = format!("{hub}/{model}/resolve/{revision}/{file}");
            download(&url, &folder, file, &progress).await
        }
    };
    for file in FILES {
        ensure(file).await?;
    }
    // A worker that has the rest, and no way to the hub, must go on working.
    if let Err(error) = ensure(LAYERS).await {
        tracing::warn!("{model} is taken to have no further layers: {error}");
    }
    Ok(folder)
}

/// Whether the model can be loaded without a long download.
pub fn is_at_hand(settings: &Settings, spec: &ModelSpec) -> bool {
    let folder = place(settings, spec);
    names_a_folder(spec) || FILES.iter().all(|file| folder.join(file).exists())
}

fn names_a_folder(spec: &ModelSpec) -> bool {
    spec.model.starts_with(['/', '.'])
}

fn place(settings: &Settings, spec: &ModelSpec) -> PathBuf {
    if names_a_folder(spec) {
        return spec.model.clone().into();
    }
    let name = format!("{}@{}", spec.model, spec.revision).replace('/', "--");
    settings.state_dir.join("models").join(name)
}

/// The file gets its name only once it is whole, so one that exists can be trusted.
async fn download(url: &str, folder: &Path, file: &str, progress: impl Fn(&str)) -> Result<()> {
    // Several workers may share the folder, so each process has a draft of its own.
    let draft = folder.join(format!("{file}.{}.part", std::process::id()));
    let report = |bytes| progress(&format!("downloading {file}: {} MB", bytes / MEGABYTE));
    if let Err(failure) = fetch(url, &draft, &folder.join(file), report).await {
        let _ = fs::remove_file(&draft).await;
        let why = Error::chain(&failure);
        let message = format!("cannot download {file} to {}: {why}", folder.display());
        return Err(Error::outage(message).caused_by(failure));
    }
    Ok(())
}

async fn fetch(
    url: &str,
    draft: &Path,
    path: &Path,
    report_bytes: impl Fn(usize),
) -> Result<(), Failure> {
    let client = reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;

    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let mut file = fs::File::create(draft).await?;
    let mut bytes = 0;
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk).await?;
        bytes += chunk.len();
        report_bytes(bytes);
    }
    // Tokio writes in the background. Only a flush reports that the last write failed.
    file.flush().await?;
    // Before the rename, or a crash could leave a short file under the final name.
    file.sync_all().await?;
    fs::rename(draft, path).await?;
    Ok(())
}
