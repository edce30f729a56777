//! What a graph asks of the place where it runs.

use std::ops::Range;

use bytemuck::Pod;
use cudarc::driver::DeviceRepr;

use super::buffers::Buffers;
use super::handle::Handles;
use super::launch::{Launch, Prepared};
use super::program::Program;
use crate::Result;
use crate::call::Call;

/// Where a graph runs: an `Arc<CudaStream>`, or with the feature `cpu` a `Cpu`.
///
/// A function that is generic over it records into either.
#[diagnostic::on_unimplemented(
    message = "a graph cannot run on `{Self}`",
    label = "expected `&Arc<CudaStream>` or `&Cpu`"
)]
#[expect(private_bounds, reason = "this seals the trait, and hides its workings")]
pub trait Backend: Engine {}

/// Ranges are of bytes, and lie within their storage.
pub(super) trait Engine: Clone + Send + Sync + 'static {
    /// A buffer of any element type.
    type Storage: Send + Sync;
    /// What a program is turned into.
    type Executable: Send + Sync;

    /// Zeroed memory for kernels. Its size fits an `isize`.
    fn zeros<T: Pod + DeviceRepr + Send + Sync>(&self, len: usize) -> Result<Self::Storage>;

    /// Zeroed memory on the host. Its size fits an `isize`.
    fn pinned<T: Pod + Send + Sync>(&self, len: usize) -> Result<Self::Storage>;

    /// The address of its first byte, if this backend can reach it.
    fn locate(&self, name: &str, storage: &mut Self::Storage) -> Result<u64>;

    fn read(&self, storage: &Self::Storage, start: usize, into: &mut [u8]) -> Result<()>;

    fn write(&self, storage: &mut Self::Storage, start: usize, from: &[u8]) -> Result<()>;

    /// What [`pinned`](Self::pinned) made, once no replay uses it.
    fn host(storage: &mut Self::Storage, range: Range<usize>) -> Result<&mut [u8]>;

    /// Makes the checks that need no address, and fills in the lengths.
    fn check(&self, call: &mut Call<'_, '_, Handles>) -> Result<Prepared>;

    /// Fails unless it has `if` and `while` nodes.
    fn check_conditions(&self) -> Result<()> {
        Ok(())
    }

    fn instantiate(&self, program: &Program) -> Result<Self::Executable>;

    fn replay(
        &self,
        executable: &mut Self::Executable,
        program: &Program,
        buffers: &mut Buffers<Self>,
    ) -> Result<()>;

    /// Hears that a step's launch is about to be replaced by one of the same kernel and buffers.
    fn update(_: &mut Self::Executable, _step: usize, _: &Launch) -> Result<()> {
        Ok(())
    }

    /// Hears that a kernel, copy or fill is about to be turned on or off.
    fn switch(_: &mut Self::Executable, _step: usize, _on: bool) -> Result<()> {
        Ok(())
    }
}
