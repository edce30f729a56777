//! Device memory. Copies happen at once.

use super::{Model, Object, Status, code, object, require};
use crate::abi::Ptr;

/// An address is the handle of its allocation plus an offset of this many bits.
const OFFSET: u64 = u32::MAX as u64;

impl Model {
    pub fn allocate(&mut self, address: Ptr<u64>, size: usize, stream: u64) -> Status {
        self.working_stream(stream)?;
        require(size as u64 <= OFFSET, code::OUT_OF_MEMORY)?;
        address.set(if size == 0 { 0 } else { self.create(Object::Memory(vec![0; size]))? })
    }

    pub fn free(&mut self, address: u64, _stream: u64) -> Status {
        if address == 0 { Ok(()) } else { self.destroy(address) }
    }

    /// The program reads and writes it directly, so its handle is its real address.
    pub fn allocate_pinned(&mut self, address: Ptr<u64>, size: usize, _flags: u32) -> Status {
        let (context, mut bytes) = (self.current()?.id, vec![0; size.max(1)]);
        let handle = bytes.as_mut_ptr() as u64;
        self.objects.insert(handle, (context, Object::Memory(bytes)));
        address.set(handle)
    }

    pub fn free_pinned(&mut self, address: u64) -> Status {
        self.destroy(address)
    }

    pub fn fill(&mut self, to: u64, value: u8, size: usize, stream: u64) -> Status {
        self.bytes(to, size, stream).map(|bytes| bytes.fill(value))
    }

    pub fn upload(&mut self, to: u64, from: Ptr<u8>, size: usize, stream: u64) -> Status {
        self.bytes(to, size, stream).map(|bytes| bytes.copy_from_slice(&from.read(size)))
    }

    pub fn download(&mut self, to: Ptr<u8>, from: u64, size: usize, stream: u64) -> Status {
        to.write(self.bytes(from, size, stream)?)
    }

    fn bytes(&mut self, address: u64, size: usize, stream: u64) -> Status<&mut [u8]> {
        self.working_stream(stream)?;
        if size == 0 {
            return Ok(&mut []);
        }
        let start = (address & OFFSET) as usize;
        object!(self, address & !OFFSET, Memory)
            .get_mut(start..start + size)
            .ok_or(code::INVALID_VALUE)
    }
}
