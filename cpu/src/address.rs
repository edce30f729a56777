//! The address space that kernels see.
//!
//! Each object has a terabyte to itself and starts in the middle of it, so an access that strays
//! either way still tells which object was meant:
//!
//! ```text
//! | class: 8 bits | index: 16 bits | 2^39 + offset: 40 bits |
//! ```
//!
//! Shared addresses must fit 32 bits, so they do the same with a megabyte for each variable.

/// What kind of object an address is in.
pub mod class {
    pub const BUFFER: u8 = 1;
    pub const PARAM: u8 = 2;
    pub const GLOBAL: u8 = 3;
    pub const CONST: u8 = 4;
    pub const SHARED: u8 = 5;
    pub const LOCAL: u8 = 6;
    pub const FUNCTION: u8 = 7;
}

/// How many objects a class can have.
pub const OBJECTS: usize = 1 << 16;
/// How many shared variables a kernel can have.
pub const SHARED_OBJECTS: usize = (1 << 12) - 1;

/// Shared addresses that stand for the memory which a GPU keeps for itself. Nothing is there.
pub const RESERVED_SHARED: std::ops::Range<u64> = 1 << 18..1 << 19;

/// Where the buffer with this index in [`Launch::buffers`](crate::Launch::buffers) belongs.
pub const fn buffer_address(index: usize) -> u64 {
    of(class::BUFFER, index)
}

pub const fn of(class: u8, index: usize) -> u64 {
    (class as u64) << 56 | ((index % OBJECTS) as u64) << 40 | 1 << 39
}

/// The class and index of the object that `address` is in or near.
#[inline]
pub fn split(address: u64) -> (u8, usize) {
    ((address >> 56) as u8, (address >> 40) as usize % OBJECTS)
}

/// The generic form of a shared or local address.
#[inline]
pub fn generic(class: u8, address: u64) -> u64 {
    of(class, 0) | address & 0xffff_ffff
}

/// The address of a shared variable that starts `offset` bytes into its block's memory. Dynamic
/// shared memory counts from zero, so it suits any alignment.
pub fn of_shared(index: usize, offset: usize) -> u64 {
    ((index as u64 + 1) << 20 | 1 << 19) + offset as u64
}

/// What [`of_shared`] was given, for an address in or near the variable.
#[inline]
pub fn split_shared(address: u64) -> (usize, i64) {
    let within = address.wrapping_sub(of(class::SHARED, 0));
    (((within >> 20) as usize).wrapping_sub(1), (within & 0xf_ffff) as i64 - (1 << 19))
}
