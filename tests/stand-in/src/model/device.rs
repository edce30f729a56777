//! Devices. They have the limits of an H100, but for what their architecture decides.

use triple_chevron_ptx::Target;

use super::{Model, Status, code, require};
use crate::abi::Ptr;

pub(super) const MULTIPROCESSORS: u32 = 132;
pub(super) const MAX_THREADS: u32 = 1024;
pub(super) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(super) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub(super) const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
pub(super) const REGISTERS: u32 = 65536;
pub(super) const DEFAULT_SHARED: u32 = 48 << 10;

/// The shared memory that a block can opt in to.
pub(super) fn max_shared(device: Target) -> u32 {
    match device.compute_capability() {
        (..7, _) => DEFAULT_SHARED,
        (7, _) => 64 << 10,
        (8, 0) => 163 << 10,
        (9 | 10, _) => 227 << 10,
        _ => 99 << 10,
    }
}

impl Model {
    pub fn init(&mut self, _flags: u32) -> Status {
        self.initialized = !self.devices.is_empty();
        require(self.initialized, code::NO_DEVICE)
    }

    pub fn version(&mut self, version: Ptr<u32>) -> Status {
        version.set(self.cuda)
    }

    pub fn device_count(&mut self, count: Ptr<u32>) -> Status {
        self.target(0)?;
        count.set(self.devices.len() as u32)
    }

    pub fn device(&mut self, device: Ptr<u32>, ordinal: u32) -> Status {
        self.target(ordinal)?;
        device.set(ordinal)
    }

    pub fn device_name(&mut self, name: Ptr<u8>, capacity: u32, device: u32) -> Status {
        name.write_string(&format!("Stand-in {}", self.target(device)?), capacity as usize);
        Ok(())
    }

    pub fn device_memory(&mut self, bytes: Ptr<usize>, device: u32) -> Status {
        self.target(device)?;
        bytes.set(80 << 30)
    }

    pub fn device_attribute(&mut self, value: Ptr<u32>, attribute: u32, device: u32) -> Status {
        let target = self.target(device)?;
        let (major, minor) = target.compute_capability();
        value.set(match attribute {
            1 => MAX_THREADS,
            2..=4 => MAX_BLOCK[attribute as usize - 2],
            5..=7 => MAX_GRID[attribute as usize - 5],
            8 => DEFAULT_SHARED,
            9 => 64 << 10,         // constant memory
            10 => 32,              // warp size
            11 => i32::MAX as u32, // pitch
            12 => REGISTERS,
            13 => 1_980_000, // clock rate
            14 => 512,       // texture alignment
            16 => MULTIPROCESSORS,
            39 => THREADS_PER_MULTIPROCESSOR,
            75 => major,
            76 => minor,
            95 => u32::from(major >= 6), // cooperative launch
            97 => max_shared(target),
            115 => 1,                                           // memory pools
            120 if self.cuda >= 11080 => u32::from(major >= 9), // cluster launch
            _ => return Err(code::INVALID_VALUE),
        })
    }

    pub(super) fn target(&self, device: u32) -> Status<Target> {
        require(self.initialized, code::NOT_INITIALIZED)?;
        self.devices.get(device as usize).copied().ok_or(code::INVALID_DEVICE)
    }
}
