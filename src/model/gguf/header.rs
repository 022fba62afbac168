//! The header of a GGUF file: its keys, and the name, shape and type of each tensor.
//!
//! No count in the file is trusted with an allocation, and lists such as the tokenizer's are skipped, so that a damaged
//! header is refused at once.

use std::{
    collections::HashMap,
    io::{self, Read},
};

use serde_json::{Map, Value};

use crate::model::{LFS_ADVICE, LFS_POINTER, MAX_LAYERS};

/// A header with a vocabulary of a quarter of a million tokens takes about 15 MiB.
const MAX_BYTES: u64 = 256 << 20;
/// Of keys, and of tensors. The largest models have a few thousand tensors.
const MAX_ENTRIES: u64 = 1 << 16;
/// A longer text, such as a chat template, is skipped.
const MAX_KEPT_TEXT: u64 = 1024;
/// Real files have about ten lists that are short enough to hold a figure for each layer.
const MAX_KEPT_LISTS: usize = 256;
/// GGUF's numbers for a value that is a text, and for a list.
const TEXT: u32 = 8;
const LIST: u32 = 9;
const USUAL_ALIGNMENT: u64 = 32;

pub struct Header {
    /// A list of texts, or one that is longer than any model is deep, is kept as its length.
    pub keys: Map<String, Value>,
    tensors: HashMap<String, TensorInfo>,
    /// How many files of a split model it stands for.
    parts_read: u64,
    /// The bytes that it takes in its file.
    length: u64,
}

pub struct TensorInfo {
    pub name: String,
    /// The length of a row comes first.
    pub shape: Vec<u64>,
    /// GGML's number for its type.
    pub kind: u32,
    /// From the start of the file's data.
    offset: u64,
}

impl Header {
    pub fn tensor(&self, name: &str) -> Option<&TensorInfo> {
        self.tensors.get(name)
    }

    pub fn tensors(&self) -> impl Iterator<Item = &TensorInfo> {
        self.tensors.values()
    }

    /// The byte of the file at which the values of `tensor` start.
    pub fn start_of(&self, tensor: &TensorInfo) -> u64 {
        let alignment = self.number("general.alignment").filter(|&bytes| bytes > 0).unwrap_or(USUAL_ALIGNMENT);
        self.length.next_multiple_of(alignment).saturating_add(tensor.offset)
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.keys.get(key)?.as_u64()
    }

    /// How many parts of a split model have not been read.
    pub fn missing_parts(&self) -> u64 {
        self.number("split.count").unwrap_or(1).saturating_sub(self.parts_read)
    }

    /// Takes in the tensors of a later `part` of the same model.
    pub fn join(&mut self, part: Self) -> Result<(), String> {
        let is_alike = ["split.count", "split.tensors.count"].iter().all(|key| part.number(key) == self.number(key));
        if !is_alike || self.missing_parts() == 0 || part.number("split.no").is_none_or(|number| number == 0) {
            return Err(
                "one of its parts is another model's, as `split.count` or `split.no` shows; download them again".into(),
            );
        }
        if (self.tensors.len() + part.tensors.len()) as u64 > MAX_ENTRIES {
            return Err(format!("its parts pass the limit of {MAX_ENTRIES} tensors"));
        }
        self.tensors.extend(part.tensors);
        self.parts_read += 1;
        Ok(())
    }
}

fn damaged(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}

/// The error says what is wrong with the file.
pub fn read(file: impl Read) -> Result<Header, String> {
    read_keeping(file, |_| false)
}

/// The keys of a GGUF `file`, with the whole lists of its tokenizer.
#[cfg(feature = "cli")]
pub fn tokenizer_keys(file: impl Read) -> Result<Map<String, Value>, String> {
    read_keeping(file, |key| key.starts_with("tokenizer.ggml.")).map(|header| header.keys)
}

fn read_keeping(file: impl Read, is_wanted: fn(&str) -> bool) -> Result<Header, String> {
    let mut reader = Reader { file: io::BufReader::new(file).take(MAX_BYTES), kept_lists: 0, is_wanted };
    reader.header().map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            "it ends in the middle of its header, so it is cut short or damaged; download it again".to_owned()
        }
        _ => error.to_string(),
    })
}

struct Reader<R> {
    file: io::Take<R>,
    kept_lists: usize,
    /// Whether the list of a key is kept, however long it is.
    is_wanted: fn(&str) -> bool,
}

impl<R: Read> Reader<R> {
    fn header(&mut self) -> io::Result<Header> {
        let start = self.bytes()?;
        if start != *b"GGUF" {
            let mut line = start.to_vec();
            self.file.by_ref().take(LFS_POINTER.len() as u64).read_to_end(&mut line)?;
            if line.starts_with(LFS_POINTER.as_bytes()) {
                return Err(damaged(LFS_ADVICE));
            }
            return Err(damaged("it does not start with `GGUF`; give a GGUF file, or a config.json"));
        }
        let version = u32::from_le_bytes(self.bytes()?);
        if !(2..=3).contains(&version) {
            return Err(damaged(format!(
                "its version is {version}, and wgbench reads little-endian files of versions 2 and 3"
            )));
        }
        let (tensors, keys) = (self.count("tensors", MAX_ENTRIES)?, self.count("keys", MAX_ENTRIES)?);
        let key = |_| {
            let (key, kind) = (self.text()?, u32::from_le_bytes(self.bytes()?));
            let value = if kind == LIST { self.list((self.is_wanted)(&key))? } else { self.value(kind)? };
            Ok((key, value))
        };
        let keys = (0..keys).map(key).collect::<io::Result<_>>()?;
        Ok(Header {
            keys,
            tensors: (0..tensors).map(|_| self.tensor().map(|it| (it.name.clone(), it))).collect::<io::Result<_>>()?,
            parts_read: 1,
            length: MAX_BYTES - self.file.limit(),
        })
    }

    fn tensor(&mut self) -> io::Result<TensorInfo> {
        let (name, dimensions) = (self.text()?, u32::from_le_bytes(self.bytes()?));
        if !(1..=4).contains(&dimensions) {
            return Err(damaged(format!(
                "its header is damaged: a tensor has {dimensions} dimensions; download it again"
            )));
        }
        let shape = (0..dimensions).map(|_| self.bytes().map(u64::from_le_bytes)).collect::<io::Result<_>>()?;
        let (kind, offset) = (u32::from_le_bytes(self.bytes()?), u64::from_le_bytes(self.bytes()?));
        Ok(TensorInfo { name, shape, kind, offset })
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        match self.file.read_exact(&mut bytes) {
            Err(_) if self.file.limit() == 0 => {
                Err(damaged(format!("its header is past the limit of {} MiB", MAX_BYTES >> 20)))
            }
            read => read.map(|()| bytes),
        }
    }

    fn count(&mut self, what: &str, limit: u64) -> io::Result<u64> {
        match u64::from_le_bytes(self.bytes()?) {
            count if count > limit => Err(damaged(format!(
                "its header is damaged: it counts {count} {what}, and the limit is {limit}; download it again"
            ))),
            count => Ok(count),
        }
    }

    fn text(&mut self) -> io::Result<String> {
        let length = self.count("bytes in a text", self.file.limit())?;
        let mut kept = vec![0; length.min(MAX_KEPT_TEXT) as usize];
        self.file.read_exact(&mut kept)?;
        io::copy(&mut self.file.by_ref().take(length - kept.len() as u64), &mut io::sink())?;
        Ok(String::from_utf8_lossy(&kept).into_owned())
    }

    fn value(&mut self, kind: u32) -> io::Result<Value> {
        Ok(match kind {
            0 => u8::from_le_bytes(self.bytes()?).into(),
            1 => i8::from_le_bytes(self.bytes()?).into(),
            2 => u16::from_le_bytes(self.bytes()?).into(),
            3 => i16::from_le_bytes(self.bytes()?).into(),
            4 => u32::from_le_bytes(self.bytes()?).into(),
            5 => i32::from_le_bytes(self.bytes()?).into(),
            6 => crate::units::decimal(f32::from_le_bytes(self.bytes()?)).into(),
            7 => (self.bytes()? != [0]).into(),
            TEXT => self.text()?.into(),
            10 => u64::from_le_bytes(self.bytes()?).into(),
            11 => i64::from_le_bytes(self.bytes()?).into(),
            12 => f64::from_le_bytes(self.bytes()?).into(),
            _ => {
                return Err(damaged(format!(
                    "its header is damaged: a value is of the unknown type {kind}; download it again"
                )));
            }
        })
    }

    fn list(&mut self, is_wanted: bool) -> io::Result<Value> {
        /// Several times the largest vocabulary.
        const MAX_ITEMS: u64 = 1 << 22;
        let (kind, length) = (u32::from_le_bytes(self.bytes()?), self.count("items in a list", MAX_ITEMS)?);
        let mut items = (0..length).map(|_| self.value(kind));
        if !is_wanted && (kind == TEXT || length > MAX_LAYERS) {
            return items.try_for_each(|item| item.map(drop)).map(|()| length.into());
        }
        let items = items.collect::<io::Result<Value>>()?;
        self.kept_lists += 1;
        if self.kept_lists > MAX_KEPT_LISTS {
            return Err(damaged(format!("its header passes the limit of {MAX_KEPT_LISTS} lists of numbers")));
        }
        Ok(items)
    }
}
