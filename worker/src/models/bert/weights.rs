//! Reads tensors out of a safetensors file.
//!
//! The file is the length of its header, the header in JSON, and then the tensors' bytes.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use anyhow::{Context, ensure};
use safetensors::{Dtype, tensor::Metadata};

const LENGTH_BYTES: usize = size_of::<u64>();
const FLOAT_BYTES: usize = size_of::<f32>();
/// Any other kind of file begins with what reads as a huge length.
const HEADER_LIMIT: u64 = 100 << 20;

pub struct WeightsFile {
    file: File,
    header: Metadata,
    /// The byte that the header's offsets count from.
    data_start: u64,
}

/// Where a tensor lies in the file.
struct Extent {
    start: u64,
    floats: usize,
}

/// A matrix that stays in the file, and is read a row at a time.
pub struct StoredRows {
    file: File,
    start: u64,
    width: usize,
}

impl WeightsFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::open(path).context("model.safetensors")?;
        let mut header_length = [0; LENGTH_BYTES];
        file.read_exact_at(&mut header_length, 0)?;
        let header_length = u64::from_le_bytes(header_length);
        ensure!(
            header_length < HEADER_LIMIT,
            "model.safetensors is not a safetensors file"
        );

        let mut header = vec![0; header_length as usize];
        file.read_exact_at(&mut header, LENGTH_BYTES as u64)?;
        Ok(Self {
            file,
            header: serde_json::from_slice(&header).context("model.safetensors")?,
            data_start: LENGTH_BYTES as u64 + header_length,
        })
    }

    /// Reads a whole tensor into memory.
    pub fn tensor(&self, name: &str) -> anyhow::Result<Vec<f32>> {
        let extent = self.locate(name)?;
        Ok(read_floats(&self.file, extent.start, extent.floats)?)
    }

    /// Finds a matrix whose rows have `width` numbers, and reads none of it.
    pub fn stored_rows(&self, name: &str, width: usize) -> anyhow::Result<StoredRows> {
        Ok(StoredRows {
            start: self.locate(name)?.start,
            file: self.file.try_clone()?,
            width,
        })
    }

    fn locate(&self, name: &str) -> anyhow::Result<Extent> {
        let info = self.header.info(name);
        let info = info.with_context(|| format!("the weights have no {name}"))?;
        ensure!(
            info.dtype == Dtype::F32,
            "{name} is not stored as 32-bit floats"
        );
        let (offset, _end) = info.data_offsets;
        Ok(Extent {
            start: self.data_start + offset as u64,
            floats: info.shape.iter().product(),
        })
    }
}

impl StoredRows {
    pub fn row(&self, number: u32) -> io::Result<Vec<f32>> {
        let row_bytes = (self.width * FLOAT_BYTES) as u64;
        let start = self.start + u64::from(number) * row_bytes;
        read_floats(&self.file, start, self.width)
    }
}

fn read_floats(file: &File, start: u64, count: usize) -> io::Result<Vec<f32>> {
    let mut bytes = vec![0; count * FLOAT_BYTES];
    file.read_exact_at(&mut bytes, start)?;
    let (floats, _none) = bytes.as_chunks::<FLOAT_BYTES>();
    Ok(floats.iter().copied().map(f32::from_le_bytes).collect())
}
