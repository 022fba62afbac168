//! The files that hold a model's weights: where each tensor lies, and a way to read part of it.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use safetensors::{Dtype, tensor::Metadata};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{LFS_ADVICE, LFS_POINTER, gguf};
use crate::{Error, Result, format::Format};

/// The safetensors format allows no longer a header.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The hash takes this many bytes from the start, the middle and the end of each tensor.
const SAMPLE_BYTES: u64 = 64;

/// A model's stored weights. Only their headers are held; the values are read when a row runs.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    /// What errors call it.
    pub(crate) name: String,
    /// The keys of its first part, if it is a GGUF model.
    gguf_keys: Option<Arc<Map<String, Value>>>,
    pub(crate) tensors: Arc<BTreeMap<String, StoredTensor>>,
    /// Of the names, shapes and types of its tensors, and of bytes sampled from each.
    pub(crate) hash: String,
}

#[derive(Debug, Clone)]
pub struct StoredTensor {
    pub kind: StoredKind,
    /// The length of a row comes last.
    pub shape: Vec<u64>,
    file: Arc<File>,
    start: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum StoredKind {
    Known(Format),
    /// A dump of wgbench's holds quantised blocks so.
    Bytes,
    /// The file's name for a type that wgbench lacks.
    Other(String),
}

trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

struct File {
    name: String,
    size: u64,
    reader: Mutex<Box<dyn Seekable>>,
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn unreadable(name: &str, why: impl fmt::Display) -> Error {
    Error::Input(format!("cannot load {name}: {why}"))
}

impl File {
    fn new(name: String, mut reader: impl Seekable + 'static) -> Result<Arc<Self>> {
        let size = reader.seek(SeekFrom::End(0)).map_err(|why| unreadable(&name, why))?;
        Ok(Arc::new(Self { name, size, reader: Mutex::new(Box::new(reader)) }))
    }

    fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>> {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut data = vec![0; (bytes.end - bytes.start) as usize];
        let read = reader.seek(SeekFrom::Start(bytes.start)).and_then(|_| reader.read_exact(&mut data));
        read.map(|()| data).map_err(|why: io::Error| unreadable(&self.name, why))
    }
}

impl StoredTensor {
    pub fn elements(&self) -> u64 {
        self.shape.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    fn size(&self) -> u64 {
        match self.kind {
            StoredKind::Known(format) => format.bytes(self.elements()),
            StoredKind::Bytes => self.elements(),
            StoredKind::Other(_) => 0,
        }
    }

    pub fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>> {
        self.file.read(self.start + bytes.start..self.start + bytes.end)
    }
}

impl Checkpoint {
    /// The weights in all the `parts` of a GGUF model. Each has a name for errors, and the first must come first.
    pub fn from_gguf(parts: impl IntoIterator<Item = (String, impl Read + Seek + Send + 'static)>) -> Result<Self> {
        let mut gguf_keys = None;
        let read = Self::new(parts, |file| {
            let mut reader = file.reader.lock().unwrap_or_else(PoisonError::into_inner);
            reader.rewind().map_err(|why| unreadable(&file.name, why))?;
            let header = gguf::header::read(&mut *reader).map_err(|why| unreadable(&file.name, why))?;
            let tensors = header.tensors().map(|it| {
                let other = || StoredKind::Other(format!("GGML's type {}", it.kind));
                let kind = Format::from_ggml(it.kind).map_or_else(other, StoredKind::Known);
                let (shape, start) = (it.shape.iter().rev().copied().collect(), header.start_of(it));
                (it.name.clone(), StoredTensor { kind, shape, file: file.clone(), start })
            });
            let tensors = tensors.collect();
            gguf_keys.get_or_insert(header.keys.into());
            Ok(tensors)
        })?;
        Ok(Self { gguf_keys, ..read })
    }

    /// That of a GGUF model.
    pub(crate) fn architecture(&self) -> Option<&str> {
        self.gguf_keys.as_ref()?.get("general.architecture")?.as_str()
    }

    /// The figure of the `key` that follows the architecture's name.
    pub(super) fn figure(&self, key: &str) -> Option<f32> {
        Some(self.gguf_keys.as_ref()?.get(&format!("{}.{key}", self.architecture()?))?.as_f64()? as f32)
    }

    /// The weights in safetensors `files`, each of which has a name for errors.
    pub fn from_safetensors(
        files: impl IntoIterator<Item = (String, impl Read + Seek + Send + 'static)>,
    ) -> Result<Self> {
        Self::new(files, |file| {
            let damaged = |why: &dyn fmt::Display| {
                unreadable(&file.name, format!("it is no whole safetensors file ({why}); download it again"))
            };
            let start = file.read(0..file.size.min(LFS_POINTER.len() as u64))?;
            if start == LFS_POINTER.as_bytes() {
                return Err(unreadable(&file.name, LFS_ADVICE));
            }
            let length = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
            let length = length.filter(|&it| it <= MAX_HEADER_BYTES.min(file.size - 8));
            let end = 8 + length.ok_or_else(|| damaged(&"its header passes its end, or the limit of 100 MB"))?;
            let header: Metadata = serde_json::from_slice(&file.read(8..end)?).map_err(|why| damaged(&why))?;
            let tensors = header.tensors().into_iter().map(|(name, it)| {
                let kind = match it.dtype {
                    Dtype::F32 => StoredKind::Known(Format::F32),
                    Dtype::F16 => StoredKind::Known(Format::F16),
                    Dtype::BF16 => StoredKind::Known(Format::Bf16),
                    Dtype::U8 => StoredKind::Bytes,
                    other => StoredKind::Other(other.to_string()),
                };
                let shape = it.shape.iter().map(|&length| length as u64).collect();
                let start = end.saturating_add(it.data_offsets.0 as u64);
                (name, StoredTensor { kind, shape, file: file.clone(), start })
            });
            Ok(tensors.collect())
        })
    }

    fn new(
        files: impl IntoIterator<Item = (String, impl Seekable + 'static)>,
        list: impl FnMut(&Arc<File>) -> Result<Vec<(String, StoredTensor)>>,
    ) -> Result<Self> {
        let files = files.into_iter().map(|(name, reader)| File::new(name, reader)).collect::<Result<Vec<_>>>()?;
        let first = files.first().ok_or_else(|| Error::Input("no file of weights was given".to_owned()))?;
        let tensors: BTreeMap<_, _> =
            files.iter().map(list).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let mut hash = Sha256::new();
        for (name, tensor) in &tensors {
            let (size, StoredTensor { kind, shape, file, start }) = (tensor.size(), tensor);
            if start.saturating_add(size) > file.size {
                let why = format!("it is cut short, and ends before the end of `{name}`; download it again");
                return Err(unreadable(&file.name, why));
            }
            let format = if let StoredKind::Known(format) = kind { format.to_string() } else { String::new() };
            hash.update(format!("{name} {format} {shape:?}"));
            for from in [0, size / 2, size.saturating_sub(SAMPLE_BYTES)] {
                hash.update(tensor.read(from..size.min(from + SAMPLE_BYTES))?);
            }
        }
        let hash = hash.finalize()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { name: first.name.clone(), gguf_keys: None, tensors: tensors.into(), hash })
    }
}
