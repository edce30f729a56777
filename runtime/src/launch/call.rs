//! A launch as untyped data, how its arguments become bytes, and the targets' trait.

use std::ffi::c_void;
use std::iter::zip;
use std::ops::Range;
use std::ptr::from_ref;

use smallvec::{Array, SmallVec};

use super::bounds::Hidden;
use super::config::Request;
use super::slot::{Memory, Slot};
use crate::declare::signature::{Parameter, by_formal, table};
use crate::declare::{Entry, Function, List};
use crate::driver::tensor_map::{self, Layout};
use crate::error::Result;
use crate::guard::Lease;

/// Where a launch can go. This trait is sealed.
///
/// | target | `Memory` | `Output` |
/// | --- | --- | --- |
/// | `&CudaStream`, `&Arc<CudaStream>` | `Gpu` | `()` |
/// | `&mut Graph` | `Handles` | `Node` |
/// | `Update` | `Handles` | `()` |
/// | `&Cpu` | `Host` | `()` |
/// | `&mut` of any target | that target's | that target's |
#[diagnostic::on_unimplemented(
    message = "a kernel cannot be launched on `{Self}`",
    label = "expected `&stream`, `&mut graph`, `replay.update(node)` or `&cpu`"
)]
pub trait LaunchTarget {
    /// Where its buffers live.
    type Memory: Memory;
    /// What a launch returns.
    type Output;

    /// Checks and carries out the launch.
    #[doc(hidden)]
    fn submit(&mut self, call: Call<'_, '_, Self::Memory>) -> Result<Self::Output>;
}

#[diagnostic::do_not_recommend]
impl<W: LaunchTarget> LaunchTarget for &mut W {
    type Memory = W::Memory;
    type Output = W::Output;

    #[inline]
    fn submit(&mut self, call: Call<'_, '_, W::Memory>) -> Result<W::Output> {
        W::submit(self, call)
    }
}

/// A launch that is ready for its target.
pub struct Call<'c, 'a, M: Memory> {
    pub(crate) entry: &'c Entry,
    pub(crate) request: Request<'c>,
    pub(crate) params: &'c [Parameter],
    /// Where they are from, if the kernel declares none.
    pub(crate) list: Option<&'c List>,
    /// One for each parameter.
    pub(crate) slots: &'c mut [Slot<'a, M>],
    /// Room for the driver's `kernelParams`.
    pub(crate) pointers: &'c mut [*mut c_void],
}

impl<M: Memory> Call<'_, '_, M> {
    /// Checks the addresses, once the target has written them.
    pub(crate) fn check_alignment(&self) -> Result<()> {
        zip(&*self.slots, self.params).try_for_each(|(slot, param)| slot.check_alignment(param))
    }

    /// Checks the addresses, and gives the driver's `kernelParams`, valid until `self` is changed.
    ///
    /// No parameter may be [composite](Parameter::is_composite).
    #[inline(always)]
    pub(crate) fn kernel_params(&mut self) -> Result<&mut [*mut c_void]> {
        for ((slot, param), pointer) in zip(&*self.slots, self.params).zip(&mut *self.pointers) {
            slot.check_alignment(param)?;
            *pointer = from_ref(slot.value.unwrap_or(&slot.words)).cast_mut().cast();
        }
        Ok(self.pointers)
    }

    /// Fills an empty list with the arguments' bytes end to end, and with zeros for padding.
    ///
    /// Tensor maps are yet to be encoded. The list is not returned, since that would copy it.
    #[inline]
    pub(crate) fn write_bytes(&self, bytes: &mut SmallVec<impl Array<Item = u8>>) {
        /// `SmallVec::resize` would push them one by one.
        const ZEROS: [u8; 512] = [0; 512];
        let size: usize = self.params.iter().map(|param| param.padded_width).sum();
        while bytes.len() < size {
            bytes.extend_from_slice(&ZEROS[..ZEROS.len().min(size - bytes.len())]);
        }
        let mut rest = bytes.as_mut_slice();
        for (param, slot) in zip(self.params, &*self.slots) {
            let (own, later) = rest.split_at_mut(param.padded_width);
            if param.is_host {
                slot.write_array(own);
            } else {
                slot.write(param, &mut own[..param.width]);
            }
            rest = later;
        }
    }

    /// The same for the driver: the guards' argument follows, and tensor maps are encoded.
    ///
    /// If a map is refused, the list has its whole length all the same.
    #[inline]
    pub(crate) fn write_bytes_for(
        &self,
        function: &Function,
        lease: Option<&Lease>,
        bytes: &mut SmallVec<impl Array<Item = u8>>,
    ) -> Result<()> {
        self.write_bytes(bytes);
        if let Some(guard) = &function.guard {
            let mut hidden = Hidden::new();
            self.write_hidden(guard, lease, &mut hidden);
            bytes.extend_from_slice(bytemuck::cast_slice(&hidden));
        }
        if !function.is_composite {
            return Ok(());
        }
        let device = function.limits.device.target;
        let encoder = |layout: &_, address| tensor_map::encode_tensor_map(layout, address, device);
        tensor_map::encode(self.tensor_maps(), bytes, encoder)
    }

    /// Gives each table that has buffers the address at which `store` puts theirs.
    ///
    /// It does the same for `#[host]` arrays, if the kernel cannot take them by value.
    #[inline]
    pub(crate) fn store_tables(
        &mut self,
        function: &Function,
        mut store: impl FnMut(&[u64]) -> Result<u64>,
    ) -> Result<()> {
        if !function.is_composite {
            return Ok(());
        }
        for (position, _) in table::tables(self.params) {
            let buffers = table::buffers(self.params, position);
            let addresses =
                SmallVec::<[_; 16]>::from_iter(buffers.map(|at| self.slots[at].words[0]));
            if !addresses.is_empty() {
                self.slots[position].words[0] = store(&addresses)?;
            }
        }
        if function.copies_arrays {
            let slots = zip(self.params, &mut *self.slots);
            for (_, slot) in slots.filter(|(param, slot)| param.is_host && slot.is_buffer) {
                slot.words[0] = store(&slot.array_words())?;
            }
        }
        Ok(())
    }

    /// The layout of each tensor map, and where the map starts in the [bytes](Self::write_bytes).
    pub(crate) fn tensor_maps(&self) -> impl Iterator<Item = (usize, Layout)> {
        let slots = byte_ranges(self.params).zip(&*self.slots);
        slots.filter_map(|((_, range), slot)| Some((range.start, *slot.layout()?)))
    }
}

/// Where each parameter is in the [bytes](Call::write_bytes) of a call.
pub(crate) fn byte_ranges(
    params: &[Parameter],
) -> impl Iterator<Item = (&Parameter, Range<usize>)> {
    let mut next = 0;
    params.iter().map(move |param| {
        let start = next;
        next += param.padded_width;
        (param, start..if param.is_host { next } else { start + param.width })
    })
}

/// Each of the driver's `kernelParams` in `bytes`, which are those of a call with these parameters.
pub(crate) fn arguments<'b>(
    params: &[Parameter],
    mut bytes: &'b [u8],
) -> impl Iterator<Item = &'b [u8]> {
    let mut groups = by_formal(params);
    std::iter::from_fn(move || {
        let size = match groups.next() {
            Some([whole]) => whole.padded_width,
            Some(members) => members.iter().map(|member| member.padded_width).sum(),
            // What is left is the guards' argument.
            None => bytes.len(),
        };
        bytes.split_off(..size).filter(|argument| !argument.is_empty())
    })
}
