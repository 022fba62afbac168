//! Tensors, and the views through which steps see them.

use std::ops::{Index, IndexMut, Range};

use super::{Fill, Joined};
use crate::format::{Dtype, Format};

/// Every copy of a tensor starts at a multiple of this: the coarsest binding alignment that
/// WebGPU allows a device.
pub const ALIGN_BYTES: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TensorId(pub usize);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// Generated before the run, and only read.
    Input(Fill),
    /// Written by a step.
    Output,
    /// Generated before the run, then partly overwritten by a step: a KV cache.
    State(Fill),
    /// A kernel's or the harness's working memory.
    Scratch,
    /// Memory in which other tensors have their homes.
    Shared,
}

/// A row-major array whose rows may be padded.
#[derive(Debug, Clone)]
pub struct Tensor {
    pub name: String,
    pub format: Format,
    /// One to four dimensions, without padding.
    pub shape: Vec<u64>,
    /// Elements from one row to the next.
    pub ld: u64,
    pub role: Role,
    /// How many equal copies the launches rotate through.
    pub copies: u64,
    /// The tensors whose generated values it holds, if those are not its own.
    pub joined: Option<Joined>,
    /// The shared tensor in which it lies, and at which byte, unless it has memory of its own.
    pub home: Option<(TensorId, u64)>,
    /// If it is too large for one buffer, it goes on in another after each this many bytes, which are whole rows.
    pub buffer_bytes: Option<u64>,
}

impl Tensor {
    pub fn new(name: &str, format: impl Into<Format>, shape: &[u64], role: Role) -> Self {
        let ld = shape.last().copied().unwrap_or(1);
        Self {
            name: name.to_owned(),
            format: format.into(),
            shape: shape.to_vec(),
            ld,
            role,
            copies: 1,
            joined: None,
            home: None,
            buffer_bytes: None,
        }
    }

    pub fn with_ld(self, ld: u64) -> Self {
        Self { ld, ..self }
    }

    /// Whether it holds what a model remembers of earlier tokens.
    pub fn is_cache(&self) -> bool {
        self.name.starts_with("cache.")
    }

    pub fn parts(&self) -> Joined {
        self.joined.clone().unwrap_or_else(|| Joined::alone(&self.name))
    }

    pub fn cols(&self) -> u64 {
        self.shape.last().copied().unwrap_or(1)
    }

    /// Rows over all leading dimensions. Sizes saturate, and so come out as too large for any device.
    pub fn rows(&self) -> u64 {
        self.shape.iter().rev().skip(1).fold(1, |rows, &n| rows.saturating_mul(n))
    }

    /// The size of one copy.
    pub fn bytes(&self) -> u64 {
        self.format.bytes(self.rows().saturating_mul(self.ld))
    }

    /// Bytes from one copy to the next.
    pub fn pitch(&self) -> u64 {
        self.bytes().checked_next_multiple_of(ALIGN_BYTES).unwrap_or(u64::MAX)
    }

    /// Cuts `bytes` of it into pieces of at most `most`, none of which goes from one buffer into the next.
    pub fn pieces(&self, bytes: Range<u64>, most: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let each = self.buffer_bytes.unwrap_or(u64::MAX);
        let from = move |start: u64| start..bytes.end.min(start.saturating_add(most.min(each - start % each)));
        std::iter::successors(Some(from(bytes.start)), move |last| Some(from(last.end))).take_while(|it| !it.is_empty())
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.pitch().saturating_mul(self.copies)
    }
}

/// The tensors of one job.
#[derive(Debug, Clone, Default)]
pub struct Tensors(Vec<Tensor>);

impl Tensors {
    /// Adds `tensor` and returns a view of all of it. Three dimensions are batch, rows and columns.
    pub fn add(&mut self, tensor: Tensor) -> View {
        let shape = match tensor.shape[..] {
            [batch, heads, rows, cols] => [batch, heads, rows, cols],
            [batch, rows, cols] => [batch, 1, rows, cols],
            _ => [1, 1, tensor.rows(), tensor.cols()],
        };
        let view = View::rows_apart(TensorId(self.0.len()), tensor.format, shape, tensor.ld);
        self.0.push(tensor);
        view
    }

    /// A dense f32 view of scratch memory. Uses of one `name` share memory where it is large enough.
    pub fn scratch(&mut self, name: &str, shape: [u64; 4]) -> View {
        self.scratch_in(Format::F32, name, shape)
    }

    /// Likewise in any `format`.
    pub fn scratch_in(&mut self, format: Format, name: &str, shape: [u64; 4]) -> View {
        let wanted = Tensor::new(name, format, &shape, Role::Scratch);
        let fits =
            |t: &Tensor| t.role == Role::Scratch && t.name == name && t.format == format && t.bytes() >= wanted.bytes();
        match self.0.iter().position(fits) {
            Some(index) => View::rows_apart(TensorId(index), format, shape, shape[3]),
            None => self.add(wanted),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (TensorId, &Tensor)> {
        self.0.iter().enumerate().map(|(index, tensor)| (TensorId(index), tensor))
    }

    pub fn ids(&self) -> impl Iterator<Item = TensorId> + use<> {
        (0..self.0.len()).map(TensorId)
    }

    /// The tensor whose memory holds `id`, and the byte at which it starts there.
    pub fn home(&self, id: TensorId) -> (TensorId, u64) {
        self[id].home.unwrap_or((id, 0))
    }

    /// The memory that one copy of each takes.
    pub fn bytes(&self) -> u64 {
        self.0.iter().filter(|tensor| tensor.home.is_none()).fold(0, |sum, tensor| sum.saturating_add(tensor.bytes()))
    }
}

impl Index<TensorId> for Tensors {
    type Output = Tensor;

    fn index(&self, id: TensorId) -> &Tensor {
        &self.0[id.0]
    }
}

impl IndexMut<TensorId> for Tensors {
    fn index_mut(&mut self, id: TensorId) -> &mut Tensor {
        &mut self.0[id.0]
    }
}

/// A window on a tensor, as [batch, head, row, column]. Columns are adjacent in memory.
/// All figures count elements, in `u64` since wasm's `usize` has 32 bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View {
    pub tensor: TensorId,
    pub format: Format,
    pub offset: u64,
    pub shape: [u64; 4],
    pub strides: [u64; 3],
}

impl View {
    pub const BATCH: usize = 0;
    pub const HEAD: usize = 1;
    pub const ROW: usize = 2;
    pub const COL: usize = 3;

    fn rows_apart(tensor: TensorId, format: Format, shape: [u64; 4], ld: u64) -> Self {
        let head = ld.saturating_mul(shape[Self::ROW]);
        Self { tensor, format, offset: 0, shape, strides: [head.saturating_mul(shape[Self::HEAD]), head, ld] }
    }

    pub fn dtype(&self) -> Dtype {
        self.format.dtype()
    }

    pub fn rows(&self) -> u64 {
        self.shape[Self::ROW]
    }

    pub fn cols(&self) -> u64 {
        self.shape[Self::COL]
    }

    pub fn elements(&self) -> u64 {
        self.shape.iter().fold(1, |count, &n| count.saturating_mul(n))
    }

    /// Without counting again what a stride of 0 repeats.
    pub fn distinct_elements(&self) -> u64 {
        let outer = self.strides.iter().zip(self.shape).filter(|&(&stride, _)| stride > 0);
        outer.fold(self.cols(), |count, (_, extent)| count.saturating_mul(extent))
    }

    pub fn distinct_bytes(&self) -> f64 {
        self.format.bytes(self.distinct_elements()) as f64
    }

    /// Where the element `at` lies in the tensor.
    pub fn index(&self, at: [u64; 4]) -> u64 {
        self.offset + at[Self::COL] + self.strides.iter().zip(at).map(|(stride, i)| stride * i).sum::<u64>()
    }

    /// Every position, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = [u64; 4]> + use<> {
        let [batches, heads, rows, cols] = self.shape;
        let matrices = (0..batches).flat_map(move |b| (0..heads).map(move |h| (b, h)));
        matrices.flat_map(move |(b, h)| (0..rows).flat_map(move |r| (0..cols).map(move |c| [b, h, r, c])))
    }

    /// The bytes of the tensor from the first element to the last.
    pub fn byte_range(&self) -> Range<u64> {
        let end = self.index(self.shape.map(|n| n - 1)) + 1;
        self.format.bytes(self.offset)..self.format.bytes(end)
    }

    /// With `batch` entries. A view that has only one repeats it.
    pub fn repeated(mut self, batch: u64) -> Self {
        if self.shape[Self::BATCH] != batch {
            (self.shape[Self::BATCH], self.strides[Self::BATCH]) = (batch, 0);
        }
        self
    }

    /// The part that lies in `range` along dimension `dim`.
    pub fn narrow(mut self, dim: usize, range: &Range<u64>) -> Self {
        self.offset += range.start * self.strides.get(dim).unwrap_or(&1);
        self.shape[dim] = range.end - range.start;
        self
    }
}
