//! What a graph asks of the place where it runs.

use super::buffers::{Allocator, Buffers};
use super::handle::Handles;
use super::launch::Launch;
use super::op::Op;
use super::program::Program;
use crate::error::Result;
use crate::launch::{Accesses, Call};

/// Where a graph runs: an `Arc<CudaStream>`, or with the feature `cpu` a `Cpu`.
///
/// A function that is generic over it records into either.
#[diagnostic::on_unimplemented(
    message = "a graph cannot run on `{Self}`",
    label = "expected `&Arc<CudaStream>` or `&Cpu`"
)]
#[expect(private_bounds, reason = "this seals the trait, and hides its workings")]
pub trait Backend: Engine {}

/// The workings of a [`Backend`].
pub(super) trait Engine: Allocator + Clone + Send + Sync + 'static {
    /// What a program is turned into.
    type Executable: Send + Sync;

    /// Makes the thread ready for [`record`](Self::record) and [`change`](Self::change).
    fn bind(&self) -> Result<()> {
        Ok(())
    }

    /// Checks a launch as a stream would, and adds what it reads and writes to `accesses`.
    ///
    /// The caller gives the launch its [module](Launch::module).
    fn record(
        &self,
        buffers: &mut Buffers<Self>,
        call: Call<'_, '_, Handles>,
        accesses: &mut Accesses,
    ) -> Result<Launch>;

    /// Waits for the replays so far, and fails if a kernel has recovered from a fault that is uncollected.
    fn wait(&self, _: &Buffers<Self>) -> Result<()> {
        Ok(())
    }

    /// Fails unless the backend has `if` and `while` nodes.
    fn check_conditions(&self) -> Result<()> {
        Ok(())
    }

    fn instantiate(
        &self,
        program: &mut Program,
        buffers: &Buffers<Self>,
    ) -> Result<Self::Executable>;

    fn replay(
        &self,
        executable: &mut Self::Executable,
        program: &Program,
        buffers: &mut Buffers<Self>,
    ) -> Result<()>;

    /// Orders the end of the buffers after the replays so far. They are about to be dropped.
    fn release(&self, _: &Buffers<Self>) {}

    /// Changes a kernel, copy or fill in the executable. If that succeeds, the program is changed too.
    fn change(&self, _: &mut Self::Executable, _: &mut Buffers<Self>, _: Change<'_>) -> Result<()> {
        Ok(())
    }
}

/// What a step is about to become.
pub(super) struct Change<'c> {
    pub step: usize,
    /// Its operation, in which only a launch's arguments and dimensions can be new.
    pub op: &'c Op,
    pub runs: bool,
}
