//! From an address to the object that it belongs to, and what to say when an access does not fit.

use std::cell::Cell;

use super::shared::Hazard;
use super::{Grid, block::Common};
use crate::address::{self, class};
use crate::error::{Error, ErrorKind::*};
use crate::lanes::WARP;
use crate::launch::{Buffer, Memory};

/// All the memory that a warp can name.
pub struct Objects<'r> {
    pub grid: &'r Grid<'r>,
    pub block: &'r Common,
    pub warp: usize,
    pub local: &'r [Vec<Cell<u8>>; WARP],
    /// Where the running function's frame ends.
    pub local_end: usize,
}

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub lane: usize,
    pub address: u64,
    pub size: usize,
    pub writes: bool,
}

impl Attempt {
    /// The bytes that it names, if they are inside `object`, aligned, and writable if need be.
    #[inline(always)]
    pub fn within<'m>(self, object: &Buffer<'m>) -> Option<Memory<'m>> {
        let bytes = object.memory.get(self.address.wrapping_sub(object.address), self.size)?;
        let allowed = !self.writes || matches!(bytes, Memory::Writable(_));
        (allowed && self.is_aligned()).then_some(bytes)
    }

    #[inline(always)]
    fn is_aligned(self) -> bool {
        self.address as usize & (self.size - 1) == 0
    }
}

impl<'r> Objects<'r> {
    /// The object that `address` is in or near.
    #[inline]
    pub fn find(&self, address: u64, lane: usize) -> Option<Buffer<'r>> {
        match address::split(address) {
            (class::BUFFER, index) => self.grid.buffers.get(index).copied(),
            (class::PARAM, index) => self.grid.params.get(index).copied(),
            (class::GLOBAL | class::CONST, index) => self.grid.variables.get(index).copied(),
            (class::SHARED, _) => {
                let shared = &self.block.shared;
                let (index, bytes, offset) = shared.find(address)?;
                Some(Buffer {
                    name: &self.grid.program.shared[index].name,
                    address: address.wrapping_add_signed(bytes.start as i64 - offset),
                    memory: Memory::Writable(&shared.bytes[bytes]),
                })
            }
            (class::LOCAL, _) => Some(Buffer {
                name: "local memory",
                address: address::of(class::LOCAL, 0),
                memory: Memory::Writable(&self.local[lane][..self.local_end]),
            }),
            _ => None,
        }
    }

    /// Reads on behalf of `printf` or `assert`.
    pub fn peek(&self, address: u64, size: usize, lane: usize) -> Result<u64, Error> {
        let attempt = Attempt { lane, address, size, writes: false };
        let bytes = self.find(address, lane).and_then(|object| attempt.within(&object));
        Ok(bytes.ok_or_else(|| self.fault(attempt, None))?.read(0, size))
    }

    /// The C string at `address`, up to `most` bytes of it.
    pub fn string(&self, address: u64, most: usize, lane: usize) -> Result<Vec<u8>, Error> {
        let bytes =
            (0..most as u64).map(|i| Ok(self.peek(address.wrapping_add(i), 1, lane)? as u8));
        bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
    }

    /// Explains why an access was refused.
    #[cold]
    pub fn fault(&self, attempt: Attempt, hazard: Option<Hazard>) -> Error {
        if address::RESERVED_SHARED
            .contains(&attempt.address.wrapping_sub(address::of(class::SHARED, 0)))
        {
            return Unsupported.because(
                "the CPU target has no cooperative-groups tiles that are wider than a warp",
            );
        }
        let Attempt { lane, address, size, writes } = attempt;
        let verb = |writes| if writes { "write" } else { "read" };
        let access = format!("{} of {size} byte{}", verb(writes), if size == 1 { "" } else { "s" });
        let blame = |error| self.block.blame(self.warp * WARP + lane, error);
        let Some(Buffer { name, address: start, memory }) = self.find(address, lane) else {
            let place = if address < 1 << 32 {
                "through a null pointer"
            } else {
                "outside every argument and variable"
            };
            return blame(
                OutOfBounds.because(format_args!("a {access} at {address:#x} is {place}")),
            );
        };
        let offset = address.wrapping_sub(start);
        let (kind, problem) = match (hazard, memory.get(offset, size)) {
            (Some(Hazard::Uninitialized), _) => {
                (Uninitialized, "finds shared memory that no thread has written yet".into())
            }
            (Some(Hazard::Race(other)), _) => {
                let [x, y, z] = self.block.thread_index(other.thread.into());
                let (verb, place) =
                    (verb(other.writes), &self.grid.program.code[other.pc as usize].place);
                (Race, format!("races with a {verb} by thread ({x}, {y}, {z}) at {place}"))
            }
            (_, None) => (OutOfBounds, format!("is outside its {} bytes", memory.len())),
            _ if !attempt.is_aligned() => (Misaligned, format!("is not aligned to {size}")),
            (_, Some(Memory::ReadOnly(_))) => (ReadOnly, "is to read-only memory".into()),
            _ => (OutOfBounds, "takes it for global memory".into()),
        };
        let offset = offset as i64;
        let error =
            kind.because(format_args!("a {access} at offset {offset} of `{name}` {problem}"));
        blame(error.within(name, offset))
    }
}
