//! What a caller says about a launch.

use std::cell::Cell;

/// A [budget](Launch::budget) that takes a few seconds to spend in a release build.
pub const DEFAULT_BUDGET: u64 = 1 << 27;

/// The shape and arguments of one launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads in a block along x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// The bytes of each parameter.
    pub params: &'a [&'a [u8]],
    /// The memory that addresses among the parameters refer to.
    pub buffers: &'a [Buffer<'a>],
    /// How many instructions, counted once per warp, may run without any block finishing.
    pub budget: u64,
    /// Whether races and uninitialised reads in shared memory are faults.
    pub check_shared: bool,
}

/// Host memory that a kernel can reach.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    /// What errors call it.
    pub name: &'a str,
    /// [`buffer_address`](crate::buffer_address) of its index, plus up to 255 to misalign it.
    pub address: u64,
    /// Its bytes.
    pub memory: Memory<'a>,
}

/// The bytes of a [`Buffer`].
#[derive(Clone, Copy, Debug)]
pub enum Memory<'a> {
    /// Writing here is a fault.
    ReadOnly(&'a [u8]),
    /// Cells, because several buffers may be the same memory.
    Writable(&'a [Cell<u8>]),
}

impl Memory<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::ReadOnly(bytes) => bytes.len(),
            Self::Writable(cells) => cells.len(),
        }
    }

    /// The `size` bytes at `offset`, if they are all there.
    #[inline]
    pub(crate) fn get(self, offset: u64, size: usize) -> Option<Self> {
        let offset = usize::try_from(offset).ok()?;
        match self {
            Self::ReadOnly(bytes) => bytes.get(offset..)?.get(..size).map(Self::ReadOnly),
            Self::Writable(cells) => cells.get(offset..)?.get(..size).map(Self::Writable),
        }
    }

    /// The little-endian integer in the `size` bytes at `offset`.
    #[inline]
    pub(crate) fn read(self, offset: usize, size: usize) -> u64 {
        let mut word = [0; 8];
        match self {
            Self::ReadOnly(bytes) => word[..size].copy_from_slice(&bytes[offset..][..size]),
            Self::Writable(cells) => word
                .iter_mut()
                .zip(&cells[offset..][..size])
                .for_each(|(to, cell)| *to = cell.get()),
        }
        u64::from_le_bytes(word)
    }

    /// Stores what [`read`](Self::read) loads, and says whether that changed anything.
    #[inline]
    pub(crate) fn write(self, offset: usize, size: usize, value: u64) -> bool {
        let Self::Writable(cells) = self else {
            return false;
        };
        let old = self.read(offset, size);
        cells[offset..][..size].iter().zip(value.to_le_bytes()).for_each(|(cell, b)| cell.set(b));
        old != self.read(offset, size)
    }
}
