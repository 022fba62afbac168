//! The header of a GGUF file: its keys, and the name, shape and type of each tensor.
//!
//! No count in the file is trusted with an allocation, and lists such as the tokenizer's are skipped, so that a damaged
//! header is refused at once.

use std::io::{self, Read};

use serde_json::{Map, Value};

/// A header with a vocabulary of a quarter of a million tokens takes about 15 MiB.
const MAX_BYTES: u64 = 256 << 20;
/// Of keys, and of tensors. The largest models have a few thousand tensors.
const MAX_ENTRIES: u64 = 1 << 16;
/// A longer text, such as a chat template, is skipped.
const MAX_KEPT_TEXT: u64 = 1024;

pub struct Header {
    /// A list is kept as its length if it holds texts, and otherwise as its largest number.
    pub keys: Map<String, Value>,
    pub tensors: Vec<TensorInfo>,
}

pub struct TensorInfo {
    pub name: String,
    /// The length of a row comes first.
    pub shape: Vec<u64>,
    /// GGML's number for its type.
    pub kind: u32,
}

impl Header {
    pub fn tensor(&self, name: &str) -> Option<&TensorInfo> {
        self.tensors.iter().find(|tensor| tensor.name == name)
    }

    /// Whether the file holds all of its model, and is not the first of several parts.
    pub fn is_whole(&self) -> bool {
        self.keys.get("split.count").and_then(Value::as_u64).is_none_or(|parts| parts <= 1)
    }
}

fn damaged(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}

/// The error says what is wrong with the file.
pub fn read(file: impl Read) -> Result<Header, String> {
    let mut reader = Reader(io::BufReader::new(file).take(MAX_BYTES));
    reader.header().map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            "it ends in the middle of its header, so it is cut short or damaged; download it again".to_owned()
        }
        _ => error.to_string(),
    })
}

struct Reader<R>(io::Take<R>);

impl<R: Read> Reader<R> {
    fn header(&mut self) -> io::Result<Header> {
        if self.bytes()? != *b"GGUF" {
            return Err(damaged("it does not start with `GGUF`; give a GGUF file, or a config.json"));
        }
        let version = u32::from_le_bytes(self.bytes()?);
        if !(2..=3).contains(&version) {
            return Err(damaged(format!(
                "its version is {version}, and wgbench reads little-endian files of versions 2 and 3"
            )));
        }
        let (tensors, keys) = (self.count("tensors", MAX_ENTRIES)?, self.count("keys", MAX_ENTRIES)?);
        let key = |_| Ok((self.text()?, self.bytes().and_then(|kind| self.value(u32::from_le_bytes(kind), true))?));
        let keys = (0..keys).map(key).collect::<io::Result<_>>()?;
        Ok(Header { keys, tensors: (0..tensors).map(|_| self.tensor()).collect::<io::Result<_>>()? })
    }

    fn tensor(&mut self) -> io::Result<TensorInfo> {
        let (name, dimensions) = (self.text()?, u32::from_le_bytes(self.bytes()?));
        if !(1..=4).contains(&dimensions) {
            return Err(damaged(format!(
                "its header is damaged: a tensor has {dimensions} dimensions; download it again"
            )));
        }
        let shape = (0..dimensions).map(|_| self.bytes().map(u64::from_le_bytes)).collect::<io::Result<_>>()?;
        let (kind, _offset): (_, [u8; 8]) = (u32::from_le_bytes(self.bytes()?), self.bytes()?);
        Ok(TensorInfo { name, shape, kind })
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        match self.0.read_exact(&mut bytes) {
            Err(_) if self.0.limit() == 0 => {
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
        let length = self.count("bytes in a text", self.0.limit())?;
        let mut kept = vec![0; length.min(MAX_KEPT_TEXT) as usize];
        self.0.read_exact(&mut kept)?;
        io::copy(&mut self.0.by_ref().take(length - kept.len() as u64), &mut io::sink())?;
        Ok(String::from_utf8_lossy(&kept).into_owned())
    }

    fn value(&mut self, kind: u32, may_be_list: bool) -> io::Result<Value> {
        Ok(match kind {
            0 => u8::from_le_bytes(self.bytes()?).into(),
            1 => i8::from_le_bytes(self.bytes()?).into(),
            2 => u16::from_le_bytes(self.bytes()?).into(),
            3 => i16::from_le_bytes(self.bytes()?).into(),
            4 => u32::from_le_bytes(self.bytes()?).into(),
            5 => i32::from_le_bytes(self.bytes()?).into(),
            6 => crate::units::decimal(f32::from_le_bytes(self.bytes()?)).into(),
            7 => (self.bytes()? != [0]).into(),
            8 => self.text()?.into(),
            9 if may_be_list => self.list()?,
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

    fn list(&mut self) -> io::Result<Value> {
        /// Several times the largest vocabulary.
        const MAX_ITEMS: u64 = 1 << 22;
        let (kind, length) = (u32::from_le_bytes(self.bytes()?), self.count("items in a list", MAX_ITEMS)?);
        let mut largest = None;
        for _ in 0..length {
            largest = largest.max(self.value(kind, false)?.as_u64());
        }
        Ok(largest.unwrap_or(length).into())
    }
}
